"""Static facts, and the small parsers that intake and behaviour have of their own."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.behaviour._wine_log import WineLog, windows_path
from blastcell.intake import _static
from blastcell.intake._identify import identify
from blastcell.intake._static import examine
from tests.appliance import compile_sample


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_sample("everywhere", tmp_path_factory.mktemp("built")).read_bytes()


def test_the_facts_of_a_program(program):
    found = examine(program + "a wide string".encode("utf-16-le"))
    facts = found.static
    assert (found.gaps, facts.signs, facts.header["libraries"]) == ((), (), "libc.so.6")
    assert "connect" in facts.imports and "/tmp/note.txt" in facts.strings and facts.wide_strings == ("a wide string",)
    assert facts.tlsh and 1 < next(one for one in facts.sections if one.name == ".text").entropy < 7


@pytest.mark.parametrize(("table", "sign"), [(b"\xff" * 8, "damaged"), (bytes(8), "no section headers")])
def test_broken_section_headers_are_a_sign_and_no_gap(program, table, sign):
    found = examine(broken := program[:40] + table + program[48:])
    assert (found.gaps, sign in found.static.signs[0], identify(broken)[0].launcher) == ((), True, "elf")
    assert "connect" in found.static.imports


def test_signs_of_packing_and_of_active_content(program):
    assert "Packed with UPX" in examine(program + b"UPX!").static.signs
    assert examine(b"%PDF-1.4 /JavaScript").static.signs == ("It has JavaScript",)


def test_a_parser_that_raises_is_a_gap_and_the_others_report(program, monkeypatch):
    monkeypatch.setattr(_static.tlsh, "hash", lambda data: 1 / 0)
    found = examine(program)
    assert [(gap.kind, gap.blocking) for gap in found.gaps] == [("static_failed", True)]
    assert found.static.header and found.static.tlsh is None


@given(st.lists(st.tuples(st.integers(4, 800), st.integers(0, 255)), max_size=8), st.integers(4, 2000))
def test_any_damage_to_an_elf_file_is_still_identified(program, changes, length):
    data = bytearray(program)
    for at, byte in changes:
        data[at] = byte
    assert all(identify(bytes(one))[0].type.startswith("ELF") for one in (data, data[:length]))


LOG = rb"""00e4: init_first_thread( unix_pid=410, unix_tid=410, debug_level=0, reply_fd=7, wait_fd=9 )
00e4: init_first_thread() = 0 { pid=00e0, tid=00e4 }
00e4: open_key( parent=0000, access=00020019, attributes=00000040, name=L"\\Registry\\User\\S-1-5-21-0-0-0-1000" )
00e4: open_key() = 0 { hkey=0028 }
00e4: create_key( access=02000000, options=00000000, objattr={rootdir=0028,attributes=000000c0,sd={},name=L"Caf\xe9"}, class=L"" )
00e4: create_key() = 0 { hkey=0034 }
00e4: set_key_value( hkey=0034, type=1, namelen=14, name=L"Name", data={68,00,69,00,00,00} )
00e4: set_key_value() = 0
00e4: ioctl( code=0012032c, async={handle=0038,event=003c}, in_data={10,00,00,00,01,00,00,00,02,00,00,50,c0,00,02,07} )
00e4: ioctl() = PENDING { wait=0000, options=00000000, out_data={} }
"""  # noqa: E501


@given(st.integers(0, len(LOG)))
def test_wines_log_may_arrive_in_any_pieces(split):
    log, steps = WineLog(), []
    for piece in (LOG[:split], LOG[split:]):
        log.add(piece)
        steps += [(pid, step.action, step.subject, (step.details or {}).get("data")) for pid, step, _ in log.steps()]
    assert steps == [
        (410, "reg_create", "HKCU\\Café", None),
        (410, "reg_set", "HKCU\\Café\\Name", "hi"),
        (410, "connect", "tcp:192.0.2.7:80", None),
    ]


@given(st.lists(st.tuples(st.integers(0, len(LOG)), st.binary(max_size=6) | st.just(rb"\xd800")), max_size=6))
def test_a_damaged_log_gives_valid_text(changes):
    data, log = bytearray(LOG), WineLog()
    for at, inserted in changes:
        data[at : at + 1] = inserted
    log.add(bytes(data))
    assert all(step.subject.encode() is not None and result for _, step, result in log.steps())


def test_windows_paths():
    paths = (
        "/home/a/.wine/drive_c/x/y.txt",
        "/home/a/.wine/dosdevices/c:/",
        "/home/a/.wine/dosdevices/z:/etc/x",
        "/tmp",
    )
    assert [*map(windows_path, paths)] == ["C:\\x\\y.txt", "C:\\", "/etc/x", "/tmp"]
