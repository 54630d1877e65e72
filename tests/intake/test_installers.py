"""What is inside installers and disk images, and what programs and packages say of themselves."""

import base64
import random
import struct
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blastcell.intake._formats import asar
from blastcell.intake._formats.entries import DamagedError
from blastcell.intake._static_facts._hidden_strings import hidden_strings
from blastcell.model.job import Options
from tests.builders import disks, installers
from tests.builders.containers import as_zip, by_tool
from tests.builders.installers import program
from tests.judging.reading import judged

SCRIPT = b"@echo off\r\necho hello\r\n"
FILES = {"Invoice.pdf.bat": SCRIPT, "notes.txt": b"Some notes.\n" * 1000}
INSTALLERS = {
    "NSIS": installers.as_nsis,
    "MSI": installers.as_msi,
    "MSIX": installers.as_msix,
    "7-Zip": lambda: (
        program() + by_tool("7zz a $OUT notes.exe || 7z a $OUT notes.exe", {"notes.exe": program()}, ".7z")
    ),
    "zip": lambda: program() + as_zip({"notes.exe": program()}),
    "cabinet": lambda: program() + installers.as_cabinet({"notes.exe": program()}),
    "asar": lambda: installers.as_asar({"bin/notes.exe": program(), "a.txt": b"Notes."}),
}


def by_name(found):
    return {path.rpartition("/")[2]: content for path, content in found.members.items()}


@pytest.mark.parametrize("name", INSTALLERS)
def test_the_program_in_an_installer_is_a_member(name):
    found = judged(INSTALLERS[name](), "setup")
    assert by_name(found)["notes.exe"] == program()
    assert not found.gaps.keys() & {"still_packed", "unread_data", "member_damaged", "static_failed"}


def test_an_installer_runs_as_a_whole_unless_it_is_unpacked():
    setup = installers.as_nsis()
    assert "runnable" not in {one.state for one in judged(setup, "setup.exe").report.members}
    members = judged(setup, "setup.exe", options=Options(launcher="unpack")).report.members
    assert "exe32" in {one.launcher for one in members if one.path.endswith("notes.exe")}


def test_an_electron_app_is_unpacked_down_to_its_scripts():
    app = as_zip({"resources/app.asar": installers.as_asar({"main.js": b"console.log(1);\n"})})
    assert by_name(judged(installers.as_nsis(files={"app.zip": app}), "setup.exe"))["main.js"] == b"console.log(1);\n"


def test_an_autoit_script_is_recovered():
    found = judged(installers.as_autoit('MsgBox(0, "Notes", "Hello")'), "a.exe")
    assert list(found.members.values()) == [b'MsgBox(0, "Notes", "Hello")']


def test_an_installer_past_the_limit_says_so():
    found = judged(installers.as_nsis(files={"zeros": bytes(3 << 20)}), "setup.exe", archive_mib=1)
    assert "limits.archive_mib" in found.gaps["still_packed"]


@pytest.mark.parametrize("make", [installers.as_nsis, installers.as_msi, installers.as_msix])
def test_an_installer_names_its_maker(make):
    version = judged(make(), "setup").report.static.version
    assert (version.company, version.product, version.version[:3]) == ("Acme Software Ltd", "Acme Notes", "2.1")


def test_a_custom_action_is_shown_with_its_command():
    action = '<CustomAction Id="Greet" FileKey="Program" ExeCommand="--version" Execute="deferred"/>'
    found = judged(installers.as_msi(action), "setup.msi")
    assert found.report.static.build == {"custom action Greet": "runs a program: Program --version"}


@cache
def fat():
    return disks.as_fat(FILES)


IMAGES = {
    "FAT": fat,
    "exFAT": lambda: disks.as_exfat(FILES),
    "NTFS": lambda: disks.as_ntfs(FILES),
    "MBR": lambda: disks.partitioned(fat()),
    "GPT": lambda: disks.partitioned(disks.as_ntfs(FILES), table="gpt"),
    "VHD": lambda: disks.converted(disks.partitioned(disks.as_exfat(FILES)), "vpc"),
    "fixed VHD": lambda: disks.converted(fat(), "vpc -o subformat=fixed"),
    "VHDX": lambda: disks.converted(disks.partitioned(fat(), table="gpt"), "vhdx -o block_size=1M"),
    "DMG": lambda: disks.as_dmg(fat()),
    "CHM": lambda: disks.as_chm(FILES),
}


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_gives_its_files_and_nothing_else(name):
    found = judged(IMAGES[name](), "image")
    assert found.members == FILES
    assert {one.path: one.launcher for one in found.report.members if one.state == "runnable"} == {
        "Invoice.pdf.bat": "bat"
    }
    assert list(found.gaps) == ["member_not_run"]  # No guest runs it here.


def test_an_alternate_stream_is_a_member():
    files = {"a.txt": b"Notes.", "a.txt:run.bat": SCRIPT}
    assert judged(disks.as_ntfs(files), "image").members == files


def test_every_partition_is_read_or_is_a_gap():
    notes = disks.as_fat({"Folder/Grüße.txt": b"Some notes."})
    assert judged(disks.partitioned(notes), "image").verdict == "clean"
    found = judged(disks.partitioned(notes, random.Random(1).randbytes(1 << 20)), "image")
    assert list(found.members) == ["partition 1/Folder/Grüße.txt"]
    assert "partition 2" in found.gaps["member_damaged"]


def test_an_image_has_the_limits_of_an_archive():
    assert "archive_limit" in judged(fat(), "image", archive_members=1).gaps
    assert "archive_limit" in judged(disks.as_fat({"zeros": bytes(2 << 20)}), "image", archive_mib=1).gaps


def test_an_image_that_is_cut_short_is_not_clean():
    image = disks.as_fat({"notes.txt": b"Some notes.\n" * 100_000})
    assert "member_damaged" in judged(image[: 200 << 10], "image").gaps


@given(
    st.dictionaries(st.from_regex(r"[a-c]/[d-f]|[g-h]", fullmatch=True), st.binary(), min_size=1), st.integers(0, 99)
)
def test_an_asar_gives_its_files_and_says_if_it_is_cut(files, cut):
    data = installers.as_asar(files)
    assert {entry.name: b"".join(entry.blocks) for entry in asar.entries(data)} == files
    if 0 < cut <= sum(map(len, files.values())):
        with pytest.raises(DamagedError):
            [b"".join(entry.blocks) for entry in asar.entries(data[:-cut])]


URL = b"https://hidden.example/gate"


@settings(max_examples=40)
@given(st.lists(st.integers(128, 255), min_size=1, max_size=2))
def test_a_string_under_a_short_key_is_recovered(key):
    hidden = bytes(byte ^ key[at % len(key)] for at, byte in enumerate(URL + b"\0"))
    assert hidden_strings(b"MZ\0\0" + hidden + bytes(40)) == (URL.decode(),)


def test_strings_in_base64_and_on_the_stack_are_recovered_and_an_ordinary_program_has_none():
    moves = b"".join(
        b"\xc6\x45" + struct.pack("b", at - 100) + bytes([byte]) for at, byte in enumerate(b"stack.example\0")
    )
    assert hidden_strings(b"\0" + base64.b64encode(URL) + b"\0" + moves) == ("stack.example", URL.decode())
    assert hidden_strings(program()) == ()
