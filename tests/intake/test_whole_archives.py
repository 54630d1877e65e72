"""Every byte of an archive belongs to a member, to the format or to a remainder that is reported."""

import bz2
import gzip
import io
import lzma
import struct
import tarfile

import pytest
from backports import zstd
from hypothesis import given
from hypothesis import strategies as st

from tests.builders.containers import as_rar, as_tar, as_tgz, as_zip, by_tool, volumes_by_tool
from tests.intake.taking import SCRIPT, read

LONG_SCRIPT = SCRIPT + b"# so that it is worth compressing\n" * 40
FILES = {"run.sh": LONG_SCRIPT}
OTHER = b"#!/bin/sh\necho the other one\n"
NOISE = bytes(range(1, 256)) * 2
SKIPPABLE_FRAME = struct.pack("<II", 0x184D2A50, 4) + b"size"


def with_7_zip(options, suffix):
    return by_tool(f"7zz a {options} $OUT run.sh", FILES, suffix)


RARER = {
    **{
        f"zip with {method}": lambda method=method: with_7_zip(f"-mm={method}", ".zip")
        for method in ("Deflate64", "BZip2", "LZMA", "PPMd", "XZ")
    },
    "locked zip with LZMA": lambda: with_7_zip("-mm=LZMA -mem=AES256 -pinfected", ".zip"),
    "locked zip with Deflate64": lambda: with_7_zip("-mm=Deflate64 -pinfected", ".zip"),
    **{
        f"7z with {method}": lambda method=method: with_7_zip(f"-m0={method}", ".7z")
        for method in ("PPMd", "BZip2", "Deflate", "Deflate64", "BCJ2 -m1=LZMA", "Delta -m1=LZMA2", "ARM64 -m1=LZMA")
    },
    **{
        f"{form} tar": lambda form=form: by_tool(f"tar --format={form} -cf $OUT run.sh", FILES)
        for form in ("v7", "oldgnu", "ustar", "pax")
    },
    "v7 tar in gzip": lambda: by_tool("tar --format=v7 -czf $OUT run.sh", FILES),
    **{
        f"{form} cpio": lambda form=form: by_tool(f"echo run.sh | cpio -o -H {form} > $OUT", FILES)
        for form in ("newc", "odc", "bin")
    },
    "zip64": lambda: by_tool("zip -fz $OUT run.sh", FILES, ".zip"),
    "streamed zip": lambda: by_tool("zip - run.sh | cat > $OUT", FILES, ".zip"),
    "zip with a comment": lambda: by_tool("echo Sent by the desk | zip -z $OUT run.sh", FILES, ".zip"),
    "Windows image": lambda: with_7_zip("", ".wim"),
    "ar": lambda: by_tool("ar rc $OUT run.sh", FILES),
    "zstd after a skippable frame": lambda: SKIPPABLE_FRAME + zstd.compress(as_tar(FILES)),
    "tar in LZMA": lambda: lzma.compress(as_tar(FILES), lzma.FORMAT_ALONE),
}
MAKERS = {
    "zip": as_zip,
    "tar": as_tar,
    "tar.gz": as_tgz,
    "RAR": as_rar,
    "7z": lambda files: by_tool("7zz a $OUT .", files, ".7z"),
}
SPLITTERS = {
    "7z": lambda files: volumes_by_tool("7zz a -mx0 -v40k $OUT .", files, ".7z"),
    "cut zip": lambda files: volumes_by_tool("7zz a -mx0 -v40k $OUT .", files, ".zip"),
    "locked 7z": lambda files: volumes_by_tool("7zz a -mx0 -pinfected -v40k $OUT .", files, ".7z"),
    "spanned zip": lambda files: volumes_by_tool("zip -0 -s 64k $OUT *", files, ".zip"),
    "split tar": lambda files: volumes_by_tool("tar -cf - * | split -b 40k - $OUT.", files, ".tar"),
}
BULKY = {"a.sh": SCRIPT + b"#" * 140_000, "run.sh": OTHER}


@pytest.mark.parametrize("form", RARER)
def test_a_rarer_format_or_method_is_opened(form):
    found = read(RARER[form]())
    assert found.runs == [LONG_SCRIPT]
    assert found.blocking == {}


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd.compress])
def test_streams_that_follow_one_another_are_one_file(compress):
    whole = as_tar({"run.sh": SCRIPT, "other.sh": OTHER})
    assert read(compress(whole[:1024]) + compress(whole[1024:])).runs == [SCRIPT, OTHER]


@pytest.mark.parametrize("second", MAKERS)
@pytest.mark.parametrize("first", MAKERS)
def test_archives_end_to_end_are_both_opened(first, second):
    found = read(MAKERS[first]({"run.sh": SCRIPT}) + MAKERS[second]({"other.sh": OTHER}))
    assert sorted(found.runs) == [SCRIPT, OTHER]
    assert found.blocking == {}


@pytest.mark.parametrize("form", MAKERS)
def test_a_script_after_an_archive_is_run(form):
    assert sorted(read(MAKERS[form]({"run.sh": SCRIPT}) + OTHER).runs) == [SCRIPT, OTHER]


@pytest.mark.parametrize("form", MAKERS)
@pytest.mark.parametrize("stray", [NOISE, b"Some words."], ids=["noise", "words"])
def test_other_data_after_an_archive_blocks(form, stray):
    found = read(MAKERS[form]({"run.sh": SCRIPT}) + stray)
    assert found.runs == [SCRIPT]
    assert list(found.blocking) == ["unread_data"]


@pytest.mark.parametrize("form", MAKERS)
def test_data_before_an_archive_blocks(form):
    found = read(NOISE + MAKERS[form]({"run.sh": SCRIPT}))
    assert found.runs == [SCRIPT]
    assert list(found.blocking) == ["unread_data"]


@pytest.mark.parametrize("form", ["zip", "tar"])
def test_data_between_archives_blocks(form):
    found = read(MAKERS[form]({"run.sh": SCRIPT}) + NOISE + MAKERS[form]({"other.sh": OTHER}))
    assert sorted(found.runs) == [SCRIPT, OTHER]
    assert list(found.blocking) == ["unread_data"]


def test_a_member_that_the_directory_leaves_out_is_not_lost():
    data = as_zip({"run.sh": SCRIPT, "hid.sh": OTHER})
    start = data.index(b"PK\1\2")
    first_entry = data[start : data.rindex(b"PK\1\2")]
    end = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 1, 1, len(first_entry), start, 0)
    assert sorted(read(data[:start] + first_entry + end).runs) == [SCRIPT, OTHER]


@pytest.mark.parametrize("form", ["zip", "tar", "tar.gz"])
def test_a_script_that_carries_an_archive_is_run_and_blocks(form):
    found = read(SCRIPT + b"exit\n" + MAKERS[form]({"other.sh": OTHER}))
    assert found.intake.identity.launcher == "sh"
    assert list(found.blocking) == ["unread_data"]


def test_a_picture_that_carries_a_zip_is_opened():
    picture = b"GIF89a\1\0\1\0\0\0\0;"
    assert read(picture + as_zip({"run.sh": SCRIPT})).runs == [SCRIPT]


@pytest.mark.parametrize("form", MAKERS)
def test_an_archive_that_is_cut_anywhere_blocks(form):
    data = MAKERS[form]({"run.sh": SCRIPT, "other.sh": OTHER})
    length = 2 * 1024 + tarfile.BLOCKSIZE if form == "tar" else len(data)  # The rest of a tar is padding.
    ends = {*range(1, length, length // 12), *range(tarfile.BLOCKSIZE, length, tarfile.BLOCKSIZE), length - 1}
    assert [end for end in sorted(ends) if not read(data[:end]).blocking] == []


@pytest.mark.parametrize("form", SPLITTERS)
def test_volumes_are_joined_when_submitted_together_or_inside_an_archive(form):
    volumes = SPLITTERS[form](BULKY)
    name = max(volumes)
    others = {other: content for other, content in volumes.items() if other != name}
    for found in (read(volumes[name], name, others), read(as_zip(volumes))):
        assert sorted(found.runs) == sorted(BULKY.values())
        assert found.blocking == {}


@pytest.mark.parametrize("form", SPLITTERS)
def test_a_missing_volume_blocks(form):
    volumes = SPLITTERS[form](BULKY)
    for missing in volumes:
        assert read(as_zip({name: content for name, content in volumes.items() if name != missing})).blocking, missing


@pytest.mark.parametrize("marks", [("manifest.json", "a/layer.tar"), ("oci-layout", "index.json")])
def test_a_container_image_blocks(marks):
    image = as_tar({**dict.fromkeys(marks, b"[]"), "blobs/layer": as_tar({"run.sh": SCRIPT})})
    assert "image_not_started" in read(image).blocking


def test_a_hard_link_beside_a_script_blocks():
    with tarfile.open(fileobj=(data := io.BytesIO(as_tar({"run.sh": SCRIPT}))), mode="a") as archive:
        link = tarfile.TarInfo("again.sh")
        link.type = tarfile.LNKTYPE
        link.linkname = "run.sh"
        archive.addfile(link)
    assert list(read(data.getvalue()).blocking) == ["member_refused"]


@given(st.sampled_from([as_zip, as_tar, as_tgz]), st.binary(min_size=1, max_size=40), st.booleans())
def test_no_stray_bytes_beside_an_archive_vanish(make, stray, is_before):
    archive = make({"run.sh": SCRIPT})
    found = read(stray + archive if is_before else archive + stray)
    is_padding = not stray.strip(b"\0\r\n\t ")
    assert is_padding or found.blocking or len(found.runs) == 2
