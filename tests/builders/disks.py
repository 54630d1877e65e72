"""Disk images, made without mounting anything, and the two formats that hold files in much the same way."""

import plistlib
import shlex
import struct
import zlib

from tests.builders.containers import by_tool

SECTOR = 512


def _in_a_folder(files):
    return {f"files/{name}": content for name, content in files.items()}


def as_fat(files, mib=8):
    command = f"truncate -s {mib}M $OUT && /sbin/mkfs.vfat -n STICK $OUT && LC_ALL=C.UTF-8 mcopy -s -i $OUT files/* ::"
    return by_tool(command, _in_a_folder(files))


def as_ntfs(files):
    """A name with a colon is that of an alternate stream."""
    commands = ["truncate -s 8M $OUT", "/sbin/mkntfs --force --quick $OUT"]
    for name in files:
        path, _, stream = name.partition(":")
        options = f"--attr-name {stream}" if stream else ""
        commands.append(f"/sbin/ntfscp {options} $OUT {shlex.quote(f'files/{name}')} {shlex.quote(path)}")
    return by_tool(" && ".join(commands), _in_a_folder(files))


def _exfat_entries(name, cluster, size):
    moment = (45 << 25) | (1 << 21) | (1 << 16)
    file = struct.pack("<BBHH2xIII12x", 0x85, 2, 0, 0x20, moment, moment, moment)
    stream = struct.pack("<BBxBH2xQ4xIQ", 0xC0, 3, len(name), 0, size, cluster, size)
    return file + stream + b"\xc1\0" + name.encode("utf-16-le").ljust(30, b"\0")


def as_exfat(files):
    """No tool fills such an image without mounting it. Names have up to 15 characters."""
    image = bytearray(by_tool("truncate -s 8M $OUT && /sbin/mkfs.exfat -L STICK $OUT", {}))
    heap, _, root = struct.unpack_from("<III", image, 88)
    cluster_bytes = 1 << image[108] + image[109]

    def offset(cluster):
        return heap * SECTOR + (cluster - 2) * cluster_bytes

    entry = next(at for at in range(offset(root), offset(root + 1), 32) if not image[at])
    cluster = root + 1
    for name, content in files.items():
        image[entry : entry + 96] = _exfat_entries(name, cluster, len(content))
        image[offset(cluster) : offset(cluster) + len(content)] = content
        entry += 96
        cluster += -(-len(content) // cluster_bytes)
    for used in range(cluster - 2):
        image[offset(2) + used // 8] |= 1 << used % 8
    return bytes(image)


def partitioned(*systems, table="dos"):
    lines = "".join(f"size={len(one) // SECTOR}\n" for one in systems)
    mib = 2 + sum(len(one) >> 20 for one in systems)
    script = {"layout": f"label: {table}\n{lines}".encode()}
    image = bytearray(by_tool(f"truncate -s {mib}M $OUT && /sbin/sfdisk --quiet $OUT < layout", script))
    image[1 << 20 : (mib - 1) << 20] = b"".join(systems)
    return bytes(image)


def converted(raw, form):
    return by_tool(f"qemu-img convert -f raw -O {form} disk $OUT", {"disk": raw})


def as_dmg(raw):
    packed = zlib.compress(raw)
    sectors = len(raw) // SECTOR
    runs = struct.pack(">II4Q", 0x80000005, 0, 0, sectors, 0, len(packed))
    runs += struct.pack(">II4Q", 0xFFFFFFFF, 0, sectors, 0, len(packed), 0)
    table = struct.pack(">4sIQQQII24x136xI", b"mish", 1, 0, sectors, 0, 0, 0, 2) + runs
    partition = {"Attributes": "0x0050", "Data": table, "ID": "0", "Name": "whole disk (Apple_HFS : 0)"}
    listing = plistlib.dumps({"resource-fork": {"blkx": [partition]}})
    trailer = bytearray(struct.pack(">4sIIIQQQ", b"koly", 4, SECTOR, 1, 0, 0, len(packed)).ljust(SECTOR, b"\0"))
    struct.pack_into(">QQ", trailer, 216, len(packed), len(listing))
    struct.pack_into(">IQ", trailer, 488, 1, sectors)
    return packed + listing + trailer


def _chm_number(value):
    return bytes([0x80 | value >> 7, value & 0x7F]) if value > 0x7F else bytes([value])


def as_chm(files):
    """Make a help file whose pages are not compressed. They may have 16 KiB in all."""
    sections = struct.pack("<HHH", 16, 1, 12) + "Uncompressed\0".encode("utf-16-le")
    files = {f"/{name}": content for name, content in files.items()} | {"::DataSpace/NameList": sections}
    listing = b""
    offset = 0
    for name, content in sorted(files.items()):
        listing += bytes([len(name)]) + name.encode() + b"\0" + _chm_number(offset) + _chm_number(len(content))
        offset += len(content)
    size = 4096
    chunk = struct.pack("<4sIIii", b"PMGL", size - 20 - len(listing), 0, -1, -1) + listing
    chunk = chunk.ljust(size - 2, b"\0") + struct.pack("<H", len(files))
    directory = struct.pack("<4s6IiIIiII16xI3i", b"ITSP", 1, 84, 10, size, 2, 1, -1, 0, 0, -1, 1, 0x409, 84, -1, -1, -1)
    start = 96 + 24 + len(directory) + size
    guids = bytes.fromhex("10fd017caa7bd0119e0c00a0c922e6ec11fd017caa7bd0119e0c00a0c922e6ec")
    head = struct.pack("<4s5I32s5Q", b"ITSF", 3, 96, 1, 0, 0x409, guids, 96, 24, 120, len(directory) + size, start)
    sizes = struct.pack("<IIQQ", 0x1FE, 0, start + offset, 0)
    return head + sizes + directory + chunk + b"".join(content for _, content in sorted(files.items()))
