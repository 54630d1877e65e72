"""Archives and e-mails, as intake opens them."""

import bz2
import gzip
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.builders.containers import as_deb, as_mail, as_rar, as_solid_rar4, as_tar, as_tgz, as_wheel, as_zip, by_tool
from tests.intake.taking import SCRIPT, read

FILES = {"run.sh": SCRIPT, "docs/notes.txt": b"Some notes.\n"}
LOCKS = {
    "ZipCrypto": lambda password: by_tool(f"zip -rP {password} $OUT .", FILES, ".zip"),
    "AES zip": lambda password: by_tool(f"7zz a -tzip -mem=AES256 -p{password} $OUT .", FILES, ".zip"),
    "solid 7z": lambda password: by_tool(f"7zz a -ms=on -p{password} $OUT .", FILES, ".7z"),
    "uncompressed 7z": lambda password: by_tool(f"7zz a -mx0 -p{password} $OUT .", FILES, ".7z"),
    "7z with locked names": lambda password: by_tool(f"7zz a -ms=on -mhe=on -p{password} $OUT .", FILES, ".7z"),
    "RAR": lambda password: as_rar(FILES, password),
}
PLAIN = {
    "zip": lambda: as_zip(FILES),
    "solid 7z": lambda: by_tool("7zz a -ms=on $OUT .", FILES, ".7z"),
    "RAR": lambda: as_rar(FILES),
    "solid RAR 4": lambda: as_solid_rar4(FILES),
    "tar": lambda: as_tar(FILES),
    "tar.gz": lambda: as_tgz(FILES),
    "tar.bz2": lambda: bz2.compress(as_tar(FILES)),
    "tar.xz": lambda: lzma.compress(as_tar(FILES)),
    "tar.zst": lambda: by_tool("tar --zstd -cf $OUT .", FILES),
    "ISO": lambda: by_tool("xorriso -as mkisofs -J -r -o $OUT .", FILES),
}


def unpack(data, *passwords, name="sample", **limits):
    """The intake, the content of each member that has any, and the messages of the blocking gaps."""
    found = read(data, name, passwords=passwords, **limits)
    return found.intake, found.contents, " ".join(found.blocking.values())


@pytest.mark.parametrize("form", PLAIN)
def test_each_format_is_unpacked_and_a_text_beside_a_program_does_not_block(form):
    assert unpack(PLAIN[form]())[1:] == (FILES, "")


@pytest.mark.parametrize("form", LOCKS)
def test_a_locked_archive_is_opened_or_named_as_locked(form):
    assert unpack(LOCKS[form]("malware"))[1:] == (FILES, "")
    data = LOCKS[form]("s3cret")
    assert unpack(data, "wrong", "s3cret")[1:] == (FILES, "")
    intake, contents, gaps = unpack(data, "wrong")
    assert contents == {}
    assert {member.state for member in intake.members} == {"locked"}
    assert "password-protected file was not analysed" in gaps


@pytest.mark.parametrize("make", [as_rar, as_solid_rar4])
def test_a_rar_that_is_cut_short_blocks(make):
    data = make(FILES)
    name = data.index(b"docs/")
    for end in (name, name + 16):
        assert "Damaged" in unpack(data[:end])[2]


def test_a_link_does_not_keep_a_locked_7z_shut():
    intake, contents, _ = unpack(by_tool("ln -s run.sh link; 7zz a -snl -pvirus $OUT .", FILES, ".7z"))
    assert contents == FILES
    assert [one.path for one in intake.members if one.state == "refused"] == ["link"]


def test_a_wrong_password_that_passes_the_quick_check_is_not_taken():
    assert unpack(LOCKS["ZipCrypto"]("right"), *(f"guess{n}" for n in range(1000)), "right")[1] == FILES


def test_nesting_and_plain_compression():
    inner = as_zip({"a.tgz": as_tgz({"run.sh.gz": gzip.compress(SCRIPT)})})
    intake, contents, gaps = unpack(lzma.compress(inner), name="outer.zip.xz")
    assert contents["outer.zip/a.tgz/run.sh.gz/run.sh"] == SCRIPT
    assert gaps == ""
    assert [(member.depth, member.name) for member in intake.members][-2:] == [(3, "run.sh.gz"), (4, "run.sh")]


def test_names_in_utf8_and_in_a_dos_code_page():
    data = as_zip({"résumé 日本.sh": SCRIPT, "MXller.sh": SCRIPT, "plainXX.sh": SCRIPT})
    data = data.replace(b"MXller", b"M\x81ller").replace(b"plainXX", "plainé".encode())
    assert list(unpack(data)[1]) == ["résumé 日本.sh", "Müller.sh", "plainé.sh"]


def test_a_path_that_leads_out_and_a_link_are_refused_by_name():
    files = {"../note.txt": b"x", "/abs.sh": SCRIPT, "a\\..\\..\\b": b"x", "run.sh": SCRIPT, "./run.sh": b"echo two"}
    intake, contents, gaps = unpack(as_tar(files, links=["link"]))
    assert [one.path for one in intake.members if one.state == "refused"] == [
        "../note.txt",
        "/abs.sh",
        "a/../../b",
        "link",
    ]
    assert list(contents.values()) == [SCRIPT, b"echo two"]
    assert "../note.txt" in gaps


def test_each_limit_is_named():
    assert "more than 1 MiB (limits.archive_mib)" in unpack(as_zip({"zeros": bytes(8 << 20)}), archive_mib=1)[2]
    assert "archive_mib" in unpack(gzip.compress(bytes(8 << 20)), archive_mib=1)[2]
    assert "archive_mib" in unpack(by_tool("7zz a -pinfected $OUT .", {"z": bytes(8 << 20)}, ".7z"), archive_mib=1)[2]
    many = as_zip({f"{n}.sh": SCRIPT for n in range(5001)})
    assert "more than 5,000 members (limits.archive_members)" in unpack(many)[2]
    assert "limits.archive_runs" in unpack(as_zip({f"{n}.sh": SCRIPT for n in range(26)}))[2]
    deep = SCRIPT
    for _ in range(30):
        deep = as_zip({"in.zip": deep})
    assert "nested more than 8 deep (limits.archive_depth)" in unpack(deep)[2]


def test_what_is_cut_short_or_not_run_blocks():
    whole = as_tar({"run.sh": SCRIPT, "big.sh": SCRIPT * 1000})
    _, contents, gaps = unpack(whole[:8000])
    assert list(contents) == ["run.sh"]
    assert "Damaged" in gaps
    assert "PostScript document, and no reader" in unpack(as_zip(FILES | {"a.ps": b"%!PS-Adobe-3.0\n"}))[2]
    assert "its name is of no known kind" in unpack(as_zip({"a.ini": b"[notes]\n"}))[2]


@pytest.mark.parametrize(
    ("make", "type_name", "launcher"),
    [
        (lambda: as_wheel("tool", {"tool.py": b""}), "Python wheel", "pip"),
        (lambda: as_tgz({"tool-1.0/setup.py": b""}), "Python source package", "pip"),
        (lambda: as_tgz({"package/package.json": b"{}"}), "npm package", "npm"),
        (lambda: as_deb({}), "Debian package", "deb"),
        (lambda: as_zip({"META-INF/MANIFEST.MF": b"", "A.class": b""}), "Java archive", "jar"),
        (lambda: as_zip({"[Content_Types].xml": b""}), "Office document", None),
    ],
    ids=range(6),
)
def test_packages_are_not_taken_for_archives(make, type_name, launcher):
    intake = unpack(make())[0]
    assert intake.identity.type == type_name
    assert intake.identity.launcher == launcher
    assert intake.members == ()


@pytest.mark.parametrize("says", ["The password is Xy-2291.", 'Passwort:"Xy-2291"', "Open it with (Xy-2291) today"])
def test_an_email_gives_its_password_headers_and_links(says):
    filler = " ".join(f"word{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in range(200))
    html = f'<script>alert(1)</script><p>{filler}</p><p>{says}</p><a href="http://pay.example/x">Pay</a>'
    intake, contents, _ = unpack(as_mail("See the other part.", {"bill.zip": LOCKS["ZipCrypto"]("Xy-2291")}, html))
    (mail,) = intake.mail
    assert contents["bill.zip/run.sh"] == SCRIPT
    assert mail.links == ("http://pay.example/x",)
    assert mail.attachments == ("bill.zip",)
    assert dict(mail.headers)["Subject"] == "Rechnung für März"
    assert says in mail.text
    assert "<" not in mail.text
    assert "alert" not in mail.text


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b" \n"])
def test_an_email_gives_its_attachment_however_it_was_saved(line_end):
    saved = b"\n\n".join(part.replace(b"\n", line_end) for part in as_mail("Hi", {"a.sh": SCRIPT}).split(b"\n\n"))
    assert unpack(saved.replace(b"\n", b"\r") if line_end == b"\r" else saved)[1] == {"a.sh": SCRIPT}


SEEDS = [
    as_zip(FILES),
    as_tgz(FILES),
    as_rar(FILES),
    as_tar(FILES)[:2048],
    as_mail("a", {"a.zip": as_zip(FILES)}, "<b>"),
]


@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.integers(0, 2047), st.integers(0, 255)), max_size=6),
    st.integers(0, 60),
)
def test_a_damaged_container_gives_members_that_stay_inside(seed, changes, cut):
    data = bytearray(seed)
    for at, byte in changes:
        data[at % len(data)] = byte
    for member in unpack(bytes(data[: len(data) - cut]))[0].members:
        assert not member.sha256 or not {"", ".", ".."} & {*member.name.split("/")}
        member.path.encode()
