"""Static facts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.intake._identifying.identify import identify
from blastcell.intake._static_facts import examining
from blastcell.intake._static_facts.examining import examine
from tests.appliance import compile_sample


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_sample("everywhere", tmp_path_factory.mktemp("built")).read_bytes()


def test_the_facts_of_a_program(program):
    found = examine(program + "a wide string".encode("utf-16-le"))
    facts = found.static
    assert found.gaps == ()
    assert facts.signs == ()
    assert facts.header["libraries"] == "libc.so.6"
    assert "connect" in facts.imports
    assert "/tmp/note.txt" in facts.strings
    assert facts.wide_strings == ("a wide string",)
    assert facts.tlsh
    assert 1 < next(one for one in facts.sections if one.name == ".text").entropy < 7


@pytest.mark.parametrize(("table", "sign"), [(b"\xff" * 8, "damaged"), (bytes(8), "no section headers")])
def test_broken_section_headers_are_a_sign_and_no_gap(program, table, sign):
    found = examine(broken := program[:40] + table + program[48:])
    assert found.gaps == ()
    assert sign in found.static.signs[0]
    assert identify(broken)[0].launcher == "elf"
    assert "connect" in found.static.imports


def test_signs_of_packing_and_of_active_content(program):
    assert "Packed with UPX" in examine(program + b"UPX!").static.signs


def test_a_parser_that_raises_is_a_gap_and_the_others_report(program, monkeypatch):
    monkeypatch.setattr(examining.tlsh, "hash", lambda data: 1 / 0)
    found = examine(program)
    assert [(gap.kind, gap.blocking) for gap in found.gaps] == [("static_failed", True)]
    assert found.static.header
    assert found.static.tlsh is None


@given(st.lists(st.tuples(st.integers(4, 800), st.integers(0, 255)), max_size=8), st.integers(4, 2000))
def test_any_damage_to_an_elf_file_is_still_identified(program, changes, length):
    data = bytearray(program)
    for at, byte in changes:
        data[at] = byte
    assert all(identify(bytes(one))[0].type.startswith("ELF") for one in (data, data[:length]))
