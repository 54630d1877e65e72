"""Splitting a saved guest into its memory, which all slots map privately, and the rest, which libvirt restores.

A restore then reads only the state of the devices, and slots share every page that they have not changed. libvirt has
no call for this. Both formats that are read here are ones that libvirt and QEMU keep stable, so that old saves open.
"""

import fcntl
import mmap
import os
import struct
from typing import BinaryIO, NamedTuple

from blastcell.guest.paths import KERNEL, KERNEL_STUB
from blastcell.model.errors import ApplianceError

MAIN_BLOCK = "pc.ram"
_PAGE = 4096
# libvirt's header: magic, version, length of what follows, whether it ran, compression, and where its cookie begins.
_HEADER = struct.Struct("=16s5I56x")
_MAGIC = b"LibvirtQemudSave"
_VERSION = 2
_FROM_A_FILE = b"<memoryBacking><source type='file'/><access mode='private'/></memoryBacking>"
# QEMU's stream
_STREAM_BEGINS = b"QEVM\0\0\0\3\7"
_FIRST_SECTION = 1
_MIDDLE_SECTION = 2
_LAST_SECTION = 3
_FOOTER_BYTES = 5
# The flags in the low bits of each address
_ZERO_PAGE = 0x02
_BLOCK_LIST = 0x04
_WHOLE_PAGE = 0x08
_END_OF_SECTION = 0x10
_SAME_BLOCK = 0x20
_SEALS = fcntl.F_SEAL_WRITE | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL


class SplitSnapshot(NamedTuple):
    """A split snapshot, in two sealed memory files. QEMU opens a mapping for writing, so only a seal keeps it safe."""

    memory: BinaryIO
    rest: BinaryIO

    def close(self) -> None:
        """Close both files. Slots that have already mapped the memory keep it."""
        self.memory.close()
        self.rest.close()


class _Splitter:
    """Splits QEMU's migration stream in one pass."""

    def __init__(self, stream: BinaryIO, memory: mmap.mmap, rest: BinaryIO) -> None:
        self._stream = stream
        self._memory = memory
        self._rest = rest
        self._block = b""
        self._filled: set[int] = set()

    def _read(self, count: int) -> bytes:
        data = self._stream.read(count)
        if len(data) < count:
            raise ValueError("it ends early")
        return data

    def _copy(self, count: int) -> bytes:
        data = self._read(count)
        self._rest.write(data)
        return data

    def _copy_number(self, size: int) -> int:
        return int.from_bytes(self._copy(size))

    def _copy_name(self) -> bytes:
        return self._copy(self._copy_number(1))

    def _copy_block_list(self, total: int) -> None:
        while total > 0:
            self._copy_name()
            total -= self._copy_number(8)

    def _take_page(self, word: bytes, address: int, flags: int) -> None:
        naming = b""
        if not flags & _SAME_BLOCK:
            length = self._read(1)
            self._block = self._read(length[0])
            naming = length + self._block
        content = self._read(_PAGE if flags & _WHOLE_PAGE else 1)
        if self._block != MAIN_BLOCK.encode():
            self._rest.write(word + naming + content)
        elif flags & _WHOLE_PAGE:
            self._memory[address : address + _PAGE] = content
            self._filled.add(address)
        elif address in self._filled:  # Any other is left a hole, which takes no memory.
            self._memory[address : address + _PAGE] = bytes(_PAGE)

    def _take_section(self) -> None:
        while True:
            word = self._read(8)
            flags = int.from_bytes(word) % _PAGE
            address = int.from_bytes(word) - flags
            if flags & ~_SAME_BLOCK in (_ZERO_PAGE, _WHOLE_PAGE):
                self._take_page(word, address, flags)
                continue
            self._rest.write(word)
            if flags == _END_OF_SECTION:
                self._copy(_FOOTER_BYTES)
                return
            if flags != _BLOCK_LIST:
                raise ValueError(f"a page has the flags {flags:#x}")
            self._copy_block_list(address)

    def part(self) -> None:
        if self._copy(len(_STREAM_BEGINS)) != _STREAM_BEGINS:
            raise ValueError("it holds no stream of QEMU's")
        self._copy(self._copy_number(4))  # the type of machine
        kind = self._copy(5)[0]
        if kind != _FIRST_SECTION or self._copy_name() != b"ram":
            raise ValueError("its memory does not come first")
        self._copy(8)  # the section's instance and version
        self._take_section()
        while kind != _LAST_SECTION:
            kind = self._copy(5)[0]
            if kind not in (_MIDDLE_SECTION, _LAST_SECTION):
                raise ValueError("its memory is not in one piece")
            self._take_section()
        self._rest.write(self._stream.read())


def _header_with_a_mapping(saved: BinaryIO) -> bytes:
    """Rewrite the saved header to map memory from a file. libvirt refuses that change at the time of restoring."""
    magic, version, length, was_running, compression, cookie_at = _HEADER.unpack(saved.read(_HEADER.size))
    if magic != _MAGIC or version != _VERSION or compression:
        raise ValueError("it is not a plain save of libvirt's")
    described = saved.read(length).replace(b"<vcpu", _FROM_A_FILE + b"<vcpu", 1)
    described = described.replace(bytes(KERNEL), bytes(KERNEL_STUB), 1)
    cookie_at = cookie_at and cookie_at + len(described) - length
    return _HEADER.pack(magic, version, len(described), was_running, compression, cookie_at) + described


def _sealable_file(name: str) -> BinaryIO:
    return open(os.memfd_create(name, os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING), "w+b")


def split_saved_guest(saved: BinaryIO, memory_mib: int) -> SplitSnapshot:
    """Split a snapshot, which must have seen no sample. Raise ApplianceError if it is in an unknown format."""
    split = SplitSnapshot(_sealable_file("guest-memory"), _sealable_file("guest-devices"))
    try:
        split.memory.truncate(memory_mib << 20)
        split.rest.write(_header_with_a_mapping(saved))
        with mmap.mmap(split.memory.fileno(), 0) as memory:
            _Splitter(saved, memory, split.rest).part()
        for file in split:
            file.flush()
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, _SEALS)
    except (ValueError, IndexError, struct.error, OSError) as error:
        split.close()
        raise ApplianceError(f"The snapshot's memory cannot be shared: {error}.") from error
    return split
