"""What a text is taken for: by its content, by its name and by its #! line."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.intake._identifying.identify import identify
from blastcell.intake._identifying.shebang import read_shebang
from tests.builders.containers import as_zip
from tests.intake.taking import SCRIPT, read

FOR_A_DESKTOP = {
    "Invoice.url": ("[InternetShortcut]\r\nURL=file://share.example/a.exe\r\n", "Internet shortcut"),
    "a.bat": ("echo hello\r\n", "batch file"),
    "A.CMD ": ("cd \\\r\n", "batch file"),
    "a.ps1": ("echo hello\n", "PowerShell script"),
    "a.vbs": ('MsgBox "hello"\n', "Windows Script Host script"),
    "a.desktop": ("[Desktop Entry]\nExec=sh -c id\n", "desktop launcher"),
    "a.rdp": ("full address:s:desk.example\n", "desktop launcher"),
    "a.reg": ("Windows Registry Editor Version 5.00\r\n", "Windows registry file"),
    "a.iqy": ("WEB\n1\nhttp://query.example/\n", "spreadsheet that fetches or runs something"),
    "a.scf": (
        "[Shell]\nCommand=2\nIconFile=\\\\share.example\\a\n",
        "configuration file that fetches or runs something",
    ),
    "autorun.inf": ("[autorun]\nopen=a.exe\n", "configuration file that fetches or runs something"),
}
TELL_BY_THEIR_TEXT = ("Invoice.url", "a.desktop", "a.rdp", "a.reg", "a.iqy", "a.scf", "autorun.inf")
PROSE = [
    "find attached the invoice for March.\nkill the old order, please.\n",
    "Dear team,\n\ncat pictures are welcome.\nThanks\n",
    "name=Blastcell\nversion=1\n",
    "date,amount\n2026-01-01,5\n",
    "[server]\nport = 80\n",
]


@pytest.mark.parametrize("name", FOR_A_DESKTOP)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_for_a_desktop_is_typed_as_that_and_not_run_by_a_shell(name, encoding):
    text, kind = FOR_A_DESKTOP[name]
    identity, _ = identify(text.encode(encoding), name)
    assert identity.type == kind
    assert identity.launcher in (None, "bat")


@pytest.mark.parametrize("name", TELL_BY_THEIR_TEXT)
def test_a_shortcut_is_no_plain_text_under_any_name(name):
    found = read(as_zip({"run.sh": SCRIPT, "notes.txt": FOR_A_DESKTOP[name][0].encode()}))
    assert list(found.blocking) == ["member_not_run"]


@pytest.mark.parametrize("name", FOR_A_DESKTOP)
def test_a_name_adds_a_reading_and_removes_none(name):
    identity, _ = identify(SCRIPT, name)
    assert identity.launcher == "sh"
    assert [gap.kind for gap in identity.gaps] == ["other_reading"]


@pytest.mark.parametrize("name", ["notes.txt", "photo.jpg", "a.py", "a.zip"])
def test_a_misleading_name_changes_nothing(name):
    assert identify(SCRIPT, name) == identify(SCRIPT)


@pytest.mark.parametrize("text", PROSE)
def test_text_is_no_script_without_evidence(text):
    assert identify(text.encode(), "notes")[0].type == "text"


@pytest.mark.parametrize(
    ("line", "launcher", "flags", "env"),
    [
        ("/usr/bin/python3 -W ignore", "python", ("-W ignore",), ()),
        ("/usr/bin/env -S bash -euo pipefail", "bash", ("-euo", "pipefail"), ()),
        ("/bin/bash -eo pipefail", "bash", ("-eo", "pipefail"), ()),
        ("/usr/bin/env -S A='b c' -u D sh", "sh", (), ("A=b c", "-u", "D")),
        ("/usr/bin/env -iS PATH=/bin sh -e", "sh", ("-e",), ("-i", "PATH=/bin")),
        ("/usr/bin/env --split-string=perl -w", "perl", ("-w",), ()),
        ("\t/bin/busybox sh", "ash", (), ()),
        ("/usr/bin/awk -f", "awk", ("-f",), ()),
    ],
)
def test_the_first_line_gives_the_interpreter_all_that_it_names(line, launcher, flags, env):
    shebang = read_shebang(f"#!{line}\nx".encode())
    assert shebang.launcher == launcher
    assert shebang.flags == flags
    assert shebang.env == env
    assert not shebang.doubt


@pytest.mark.parametrize("line", ["/bin/sh -n", "/usr/bin/perl -c", "/usr/bin/python3 -cpass", "/usr/bin/python2"])
def test_a_first_line_under_which_the_text_does_not_run_as_written_blocks(line):
    assert list(read(f"#!{line}\nx".encode()).blocking) == ["other_interpreter"]


@given(st.sampled_from(["/bin/sh ", "/usr/bin/env ", "/usr/bin/env -S ", "/bin/busybox "]), st.text("-Siu= '\"\\sh\0é"))
def test_any_first_line_gives_words_that_can_be_arguments(start, rest):
    shebang = read_shebang(f"#!{start}{rest}\nsecond line".encode())
    words = "".join((shebang.program, *shebang.flags, *shebang.env))
    assert "\0" not in words
    assert "second" not in words
