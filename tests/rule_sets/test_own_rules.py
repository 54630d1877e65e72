"""The analyst's own rules."""

import io
import json
import tarfile
import zipfile

import pytest

from tests.appliance import blocking, findings

pytestmark = pytest.mark.guest

EVERYTHING = "rule everything { condition: true }"
SIGMA = {
    "process.yml": """
title: Base name of a secret
logsource: {product: linux, category: process_creation}
tags: [attack.discovery, attack.t1083]
level: high
detection:
  selection: {Image|endswith: /basename, CommandLine|contains|all: [SECRET, 'f?le'], ParentImage|endswith: /sh}
  filter: {CommandLine|re: 'allowed$'}
  condition: selection and not filter
""",
    "file.yml": """
title: A file in opt
logsource: {product: linux, category: file_event}
level: informational
detection: {selection: {TargetFilename|startswith: /opt/, User: root}, condition: selection}
""",
    "network.yml": """
title: A documentation address
logsource: {product: linux, category: network_connection}
level: low
detection: {selection: {DestinationIp|cidr: 192.0.2.0/24, DestinationPort: [81, 82]}, condition: selection}
""",
    "windows.yml": """
title: Not for us
logsource: {product: windows, service: msexchange-management}
detection: {selection: {TargetObject: x}, condition: selection}
""",
}


def latest(appliance):
    assert appliance.run("rescore", 1).returncode == 0
    return json.loads(appliance.run("report", 1, "--format", "json").stdout)


@pytest.mark.full
def test_a_public_set_loads_whole_and_convicts_only_when_told_to(appliance):
    appliance.analyze("echo hello")
    with zipfile.ZipFile(archive := appliance.folder / "Public Set (2).zip", "w") as zipped:
        for file in range(100):
            rules = (f'rule r{file}_{n} {{ strings: $a = "absent {file} {n}" condition: $a }}\n' for n in range(30))
            zipped.writestr(f"set/yara/{file}.yar", "".join(rules))
        zipped.writestr("set/everything.YARA", EVERYTHING.encode("utf-16"))
        zipped.writestr("../../up.yar", 'rule named { condition: filename == "sample.sh" and extension == ".sh" }')
        zipped.writestr("set/scored.yar", 'rule scored { meta: score = 45 condition: owner == "" and filetype == "" }')
        zipped.writestr("set/broken.yar", "rule fine { condition: true }\nrule broken { condition: nonsense }")
        zipped.writestr("__MACOSX/set/._0.yar", b"\0\5\x16\7")
    done = appliance.run("rules", "import", archive)
    assert done.stdout.startswith("Imported 3,004 rules as the set Public-Set-2. 1 rule or file could not")
    assert "set/broken.yar, line 2" in done.stderr
    report = latest(appliance)
    assert report["verdict"] == "clean"
    assert blocking(report) == {}
    assert {rule.partition(":")[2]: found["severity"] for rule, found in findings(report).items()} == {
        "everything": "info",
        "fine": "info",
        "named": "info",
        "scored": "low",
    }
    appliance.run("rules", "level", "Public-Set-2", "high")
    appliance.run("rules", "off", "Public-Set-2:named")
    assert (report := latest(appliance))["verdict"] == "suspicious"
    assert len(report["findings"]) == 3
    appliance.run("rules", "off", "Public-Set-2")
    assert latest(appliance)["findings"] == []
    assert "SUSPICIOUS" in appliance.run("report", 1, "--revision", 3).stdout
    appliance.run("rules", "off", "blastcell")
    assert list(blocking(latest(appliance))) == ["no_rules"]
    assert appliance.run("rules", "off", "mistyped").returncode == 2


@pytest.mark.full
def test_sigma_rules_and_trying_a_rule(appliance):
    appliance.analyze("#!/bin/sh\nbasename /secret/file; basename /secret/file/allowed; : > /opt/a; nc -z 192.0.2.4 82")
    appliance.analyze("#!/bin/sh\nbasename /secret/file/allowed; nc -z 198.51.100.4 82")
    (folder := appliance.folder / "sigma").mkdir()
    for name, text in SIGMA.items():
        (folder / name).write_text(text)
    tried = appliance.run("rules", "try", folder / "process.yml")
    assert tried.stdout == "1\tclean\tsample.sh\ttrial:rules\tbasename started as: basename /secret/file\n"
    assert tried.stderr == "Matched 1 of 2 analyses.\n"
    assert "windows.yml, Blastcell has no events of its log source" in appliance.run("rules", "import", folder).stderr
    found = {rule: one for rule, one in findings(latest(appliance)).items() if rule.startswith("sigma:")}
    assert {rule: (one["severity"], one["attack"], one["matches"]) for rule, one in found.items()} == {
        "sigma:process": ("high", ["T1083"], 1),
        "sigma:file": ("info", [], 1),
        "sigma:network": ("low", [], 1),
    }
    assert appliance.run("rules", "remove", "sigma").returncode == 0
    assert latest(appliance)["verdict"] == "clean"


def bomb():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        (member := tarfile.TarInfo("a.yar")).size = 129 << 20
        archive.addfile(member, io.BytesIO(bytes(member.size)))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"hello", "line 1"),
        (lambda: b"YARA\x15\0\0", "compiled"),
        (lambda: b"PK\3\4cut", "archive"),
        (bomb, "128 MiB"),
    ],
)
def test_a_bad_import_says_why_and_keeps_the_old_set(appliance, content, cause):
    appliance.run("rules", "import", appliance.sample(EVERYTHING, "own.yar"))
    done = appliance.run("rules", "import", appliance.sample(content(), "own.yar"))
    assert done.returncode == 2, done.stderr
    assert cause in done.stderr, done.stderr
    assert (appliance.home / "rules/own/own.yar").read_text() == EVERYTHING
