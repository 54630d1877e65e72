"""Saying what a sample is: its toolchain, what is packed in it, its capabilities and its family."""

import io
import json
from pathlib import Path

import pytest
from capa.rules import Rule as CapaRule
from hypothesis import given
from hypothesis import strategies as st

from blastcell.config.settings import Limits
from blastcell.intake._packed import is_packed, open_packed
from blastcell.intake._static_facts._toolchain import toolchain
from blastcell.intake._static_facts.examining import examine
from blastcell.model.intake import Identity
from blastcell.rule_sets.in_force import shipped_files
from tests.appliance import blocking, compile_sample, findings
from tests.builders import packers
from tests.coverage_page import CATALOGUE

PROGRAM = Path("/usr/bin/true").read_bytes()
WALLET = "4" + "A" * 94
MINER = json.dumps({"pools": [{"algo": "rx/0", "url": "pool.example:3333", "user": WALLET}]})
CAPA = """
rule:
  meta: {name: %s, scopes: {static: function, dynamic: unsupported}}
  features:
    - and: [%s]
"""
EXTRACTOR = """
import os, socket
from maco import extractor, model
from .shared import HOST

class Table(extractor.Extractor):
    family = "Tabled"
    author = "us"
    last_modified = "2026-01-01"
    yara_rule = 'rule elf { strings: $a = "putc" condition: $a }'

    def run(self, stream, matches):
        seen = {"uid": os.getuid(), "store": os.path.exists(%r)}
        seen["found"] = matches[0].strings[0].instances[0].matched_data
        try:
            socket.socket()
        except OSError:
            seen["network"] = "none"
        return model.ExtractorModel(family=self.family, http=[model.ExtractorModel.Http(hostname=HOST)], other=seen)

class Faulty(Table):
    family = "Faulty"

    def run(self, stream, matches):
        raise SystemExit
"""


def unpacked(data, **limits):
    output = io.BytesIO()
    intake = open_packed(Identity("ELF", "elf"), data, Limits(**limits), output)
    output.seek(0)
    return {member.path: output.read(member.size) for member in intake.members}, intake.identity.gaps


@pytest.mark.parametrize("method", [3, 14])
@pytest.mark.parametrize("mark", [b"UPX!", b"YTS\x99"])
def test_upx_is_unpacked_even_without_its_mark(method, mark):
    packed = packers.upx(PROGRAM, method, mark)
    assert unpacked(packed) == ({"unpacked": PROGRAM}, ())
    assert toolchain(packed)[0] == "UPX"


def test_pyinstaller_gives_its_script_first_and_no_path_that_leads_outside():
    frozen = packers.pyinstaller(PROGRAM, "print('the script')", "words = 'the module'")
    members, gaps = unpacked(frozen)
    assert list(members) == ["main.pyc", "modules/helper.pyc", "item 3"]
    assert members["main.pyc"].startswith(b"\xa7\r\r\n")
    assert b"the module" in members["modules/helper.pyc"]
    assert gaps == ()
    assert toolchain(frozen) == ("PyInstaller", {"python": "3.11"})
    assert [gap.kind for gap in unpacked(frozen, archive_members=1)[1]] == ["still_packed"]


@given(
    st.sampled_from([packers.upx(PROGRAM), packers.pyinstaller(b"MZ\0", "a", "b")]), st.integers(0), st.integers(0, 255)
)
def test_a_damaged_packer_costs_only_its_members(packed, place, byte):
    place %= min(len(packed), 700)
    damaged = packed[:place] + bytes([byte]) + packed[place + 1 :]
    if is_packed(damaged):
        members, gaps = unpacked(damaged, archive_mib=1)
        assert sum(map(len, members.values())) <= 1 << 20
        assert not any(gap.blocking for gap in gaps)


def test_go_and_rust_tell_of_their_build():
    modules = b"path\ta.example/cmd\nmod\ta.example\tv1.0.0\th1:\ndep\tb.example\tv0.2.0\th1:\nbuild\tGOOS=linux\n"
    go = b"\x7fELF go1.2 \xff Go buildinf:\x08\x02" + bytes(16) + b"\x08go1.22.3\0" + modules
    build = {"package": "a.example/cmd", "module": "a.example v1.0.0", "dependencies": "b.example v0.2.0"}
    assert toolchain(go) == ("Go 1.22.3", build | {"settings": "GOOS=linux"})
    rust = b"\x7fELF rustc version 1.80.1 /rustc/" + b"a" * 40 + b"/ .cargo/registry/src/index-1/serde_json-1.0.9/src"
    assert toolchain(rust) == ("Rust 1.80.1", {"rustc commit": "a" * 40, "dependencies": "serde_json 1.0.9"})


def test_ssdeep_is_nearly_the_same_for_nearly_the_same_file():
    one, other = (examine(data).static.ssdeep.split(":") for data in (PROGRAM, PROGRAM + b"a"))
    assert one[0] == other[0]
    assert one[1][:30] == other[1][:30] != ""


def test_the_shipped_rules_are_sound_and_many():
    names = [CapaRule.from_yaml(path.read_text()).name for path in shipped_files() if path.suffix == ".yml"]
    assert len(set(names)) == len(names) > 5
    assert sum(rule.target == "content" and bool(rule.example and rule.near_miss) for rule in CATALOGUE.rules) >= 30


@pytest.mark.guest
def test_a_program_is_named_by_our_rules_and_by_the_admins(appliance):
    own = appliance.folder / "own"
    (own / "tools").mkdir(parents=True)
    (own / "xor.yml").write_text(CAPA % ("decode with 0x22", "{mnemonic: xor}, {number: 0x22}"))
    (own / "lonely.yml").write_text(CAPA % ("need another", "{match: not there}"))
    (own / "wrong.yml").write_text(CAPA % ("be wrong", "{colour: red}"))
    (own / "tools/table.py").write_text(EXTRACTOR % str(appliance.home))
    (own / "tools/shared.py").write_text("HOST = 'from-config.example'")
    (own / "named.yar").write_text('rule named { meta: malware_family = "Marker" condition: uint32(0) == 0x464c457f }')
    assert "own/wrong.yml" in appliance.run("rules", "import", own).stderr

    report = appliance.analyze(compile_sample("hidden_table", appliance.folder))
    assert report["static"]["compiler"].startswith("Clang ")
    assert report["static"]["capabilities"] == ["connect to a server", "decode with 0x22"]
    families = {family["name"]: family for family in report["families"]}
    assert families["Marker"] == {"name": "Marker", "source": "own:named", "config": {}}
    seen = families["Tabled"]["config"]["other"]
    assert seen.pop("uid") > 65535
    assert seen == {"store": False, "network": "none", "found": "(4 bytes)"}
    assert families["XOR-hidden addresses"]["config"]["encryption"][0]["key"] == "0x22"
    configured = {one["value"] for one in report["indicators"] if one["source"] == "configuration"}
    assert configured == {"cnc.bot.example", "192.0.2.77", "http://dl.test/a", "dl.test", "from-config.example"}
    assert ["own:Faulty" in gap["message"] for gap in report["gaps"] if gap["kind"] == "not_recognised"] == [True]
    assert blocking(report) == {}


@pytest.mark.guest
def test_what_is_packed_is_scanned_and_the_program_itself_runs(appliance):
    frozen = packers.pyinstaller(PROGRAM, "import helper", f"config = {MINER!r}")
    report = appliance.analyze(appliance.sample(frozen, "frozen"))
    assert report["run"]["exit_code"] == 0
    assert report["children"] == []
    assert findings(report)["miner_configuration"]["evidence"][0]["text"].startswith("Modules/helper.pyc")
    (family,) = report["families"]
    assert family["config"]["tcp"] == [{"server_domain": "pool.example", "server_port": 3333}]
    assert ("wallet", WALLET) in [(one["type"], one["value"]) for one in report["indicators"]]
    assert blocking(report) == {}
