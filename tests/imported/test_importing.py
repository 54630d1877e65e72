"""Importing a disk: every format, and the images that are refused."""

import os
import struct

import pytest

from blastcell.model.errors import BadInputError
from blastcell.model.guest.disk_jobs import Convert
from tests.appliance import Appliance
from tests.imported.disks import do, run

ANOTHER_FILE = "It names another file"


@pytest.fixture
def raw(tmp_path):
    path = tmp_path / "disk.raw"
    path.write_bytes(bytes(range(256)) * (16 << 10))
    run("sfdisk", path, input=b"label: dos\nstart=1MiB\n")
    return path


def converted(source, *options):
    run("qemu-img", "convert", "-f", "raw", *options, source, target := source.with_name("image"))
    return target


@pytest.mark.parametrize(
    "options", ["-O qcow2", "-O qcow2 -c", "-O vmdk", "-O vmdk -o subformat=streamOptimized", "-O vhdx", "-O raw"]
)
def test_each_format_gives_the_same_disk(raw, options):
    target = raw.with_name("stored")
    assert do(Convert(1 << 30), converted(raw, *options.split()), target) == "bios"
    assert target.read_bytes() == raw.read_bytes()


def test_a_disk_with_an_efi_partition_gets_uefi(raw):
    run("sfdisk", raw, input=b"label: gpt\nstart=1MiB,type=U\n")
    assert do(Convert(1 << 30), raw, raw.with_name("stored")) == "uefi"


def test_a_disk_that_does_not_fit_is_refused_before_it_is_written(raw):
    with pytest.raises(BadInputError, match="It needs 4 MiB, and the data folder has 1 MiB to spare"):
        do(Convert(1 << 20), converted(raw, "-O", "qcow2", "-c"), raw.with_name("stored"))


def created(raw, *options):
    run("qemu-img", "create", *options, target := raw.with_name("image"), "4M")
    return target


def written(raw, content):
    (target := raw.with_name("image")).write_bytes(content)
    return target


def descriptor(raw):
    return f'version=1\nCID=1\nparentCID=ffffffff\ncreateType="monolithicFlat"\nRW 8192 FLAT "{raw}" 0\n'.encode()


def hidden_descriptor(raw):
    """A sparse VMDK without a capacity makes QEMU follow the descriptor inside it."""
    header = struct.pack("<4s2I4Q", b"KDMV", 1, 0, 0, 128, 1, 1)
    return written(raw, header.ljust(512, b"\0") + descriptor(raw).ljust(512, b"\0"))


def cut_short(raw, kind):
    whole = converted(raw, "-O", kind).read_bytes()
    return written(raw, whole[: len(whole) // 2])


def encrypted(raw):
    """Use qcow2's AES. Making a LUKS header fails at random where the kernel counts CPU time in coarse ticks."""
    secret = ("--object", "secret,id=key,data=word")
    return created(raw, *secret, "-f", "qcow2", "-o", "encrypt.format=aes,encrypt.key-secret=key")


REFUSED = {
    "backing file": (lambda raw: created(raw, "-f", "qcow2", "-F", "raw", "-b", raw), ANOTHER_FILE),
    "backing server": (lambda raw: created(raw, "-u", "-f", "qcow2", "-F", "raw", "-b", "nbd://a.test"), ANOTHER_FILE),
    "data file": (lambda raw: created(raw, "-f", "qcow2", "-o", f"data_file={raw}.data"), ANOTHER_FILE),
    "descriptor": (lambda raw: written(raw, b"# Disk DescriptorFile\n" + descriptor(raw)), ANOTHER_FILE),
    "hidden descriptor": (hidden_descriptor, ANOTHER_FILE),
    "vmdk parent": (
        lambda raw: created(raw, "-f", "vmdk", "-F", "vmdk", "-b", converted(raw, "-O", "vmdk").rename(f"{raw}.vmdk")),
        ANOTHER_FILE,
    ),
    "short qcow2": (lambda raw: cut_short(raw, "qcow2"), "It is a damaged qcow2 image"),
    "short vmdk": (lambda raw: cut_short(raw, "vmdk"), "It is a damaged vmdk image"),
    "short vhdx": (lambda raw: cut_short(raw, "vhdx"), "It is a damaged vhdx image"),
    "garbage": (lambda raw: written(raw, b"QFI\xfb" + bytes(range(256)) * 9), "It is a damaged qcow2 image"),
    "encrypted": (encrypted, "It is encrypted"),
    "blank": (lambda raw: created(raw, "-f", "qcow2"), "has no partition table"),
    "huge": (lambda raw: run("qemu-img", "create", "-f", "qcow2", raw, "9T") and raw, "more than 2,048 GiB"),
    "cd": (lambda raw: written(raw, bytes(0x8001) + b"CD001"), "It is a CD image"),
    "text": (lambda raw: written(raw, b"hello"), "It is not a qcow2, VMDK, VHDX or raw disk"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_unfit_image_is_refused_with_the_cause(raw, case):
    make, cause = REFUSED[case]
    with pytest.raises(BadInputError, match=cause):
        do(Convert(1 << 30), make(raw), raw.with_name("stored"))


@pytest.mark.root
@pytest.mark.parametrize("case", ["backing file", "data file", "short qcow2"])
def test_the_command_reads_nothing_else_of_the_hosts_and_leaves_nothing(raw, case):
    make, cause = REFUSED[case]
    image = make(raw)
    image.chmod(0o600)
    others = [path for path in raw.parent.iterdir() if path != image]
    for path in others:
        os.utime(path, (0, 1))  # Any read would now renew its time of access.
    appliance = Appliance(raw.parent)
    done = appliance.run("guest", "import", "box", image)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert {path.stat().st_atime for path in others} == {0}
    assert "box" not in appliance.run("guest", "list").stdout
    assert not [path for path in (appliance.home / "store/machines").rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("import", "Office PC", "disk"), "A machine's name has up to 32 small letters"),
        (("import", "debian", "disk"), "There is already a profile named debian."),
        (("import", "box", "missing.qcow2"), "missing.qcow2 is not a file."),
        (("install", "box", __file__), "is not a CD image."),
        (("remove", "debian", "--yes"), "There is no imported machine named debian."),
    ],
)
def test_a_slip_gets_a_clear_error(appliance, arguments, cause):
    done = appliance.run("guest", *arguments)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
