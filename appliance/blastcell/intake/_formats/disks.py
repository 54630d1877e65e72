"""The files on a disk image, by The Sleuth Kit. Nothing is mounted. Free space and deleted files are not read."""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

import pytsk3
import pyvhdi

from blastcell.intake._formats.entries import DamagedError, Entry, entry_name, unreadable
from blastcell.intake._identifying.types import RAW_DISK

_BLOCK_BYTES = 1 << 20
_MAX_DEPTH = 200
_NTFS_OWN_FILES = 16  # The first numbers are those of its own tables.
_EXFAT_OWN_FILES = ("$ALLOC_BITMAP", "$UPCASE_TABLE")
_LABELS = (" (Volume Label Entry)", "$EMPTY_VOLUME_LABEL", "$VOLUME_GUID", "$TEX_FAT")
_VIRTUAL = (pytsk3.TSK_FS_META_TYPE_VIRT, pytsk3.TSK_FS_META_TYPE_VIRT_DIR)


class _Disk(pytsk3.Img_Info):  # type: ignore[misc]
    def __init__(self, file: Any, size: int) -> None:
        self._file = file
        self._size = size
        super().__init__()

    def read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return bytes(self._file.read(size))

    def get_size(self) -> int:
        return self._size


def _opened(file: BinaryIO, kind: str) -> _Disk:
    if kind == RAW_DISK:
        return _Disk(file, file.seek(0, io.SEEK_END))
    virtual = pyvhdi.file()
    virtual.open_file_object(file)
    if virtual.disk_type == pyvhdi.disk_types.DIFFERENTIAL:
        raise DamagedError("it holds only the changes to another disk")
    return _Disk(virtual, virtual.media_size)


def _blocks(file: Any, size: int, *stream: object) -> Iterator[bytes]:
    at = 0
    while at < size:
        try:
            block = file.read_random(at, min(_BLOCK_BYTES, size - at), *stream)
        except OSError:
            block = b""
        if not block:
            raise DamagedError("it is cut short or corrupt")
        at += len(block)
        yield block


def _streams(file: Any, path: str) -> Iterator[Entry]:
    """Yield the data of a file or a folder on NTFS. An alternate stream is named after a colon."""
    for facts in (attribute.info for attribute in file):
        if facts.type == pytsk3.TSK_FS_ATTR_TYPE_NTFS_DATA:
            name = f"{path}:{entry_name(facts.name)}" if facts.name else path
            yield Entry(name, facts.size, _blocks(file, facts.size, facts.type, facts.id))


class _FileSystem:
    def __init__(self, disk: _Disk, offset: int) -> None:
        self._system = pytsk3.FS_Info(disk, offset)
        self._is_ntfs = self._system.info.ftype == pytsk3.TSK_FS_TYPE_NTFS
        is_exfat = self._system.info.ftype == pytsk3.TSK_FS_TYPE_EXFAT
        self._own_files = set(_EXFAT_OWN_FILES if is_exfat else ())
        self._seen_folders = {self._system.info.root_inum}

    def _is_its_own(self, name: str, facts: Any, depth: int) -> bool:
        """Tell whether an entry is the file system's bookkeeping. A file of the same name is still listed."""
        if depth == 0 and name in self._own_files:
            self._own_files.remove(name)
            return True
        is_a_label = (
            depth == 0 and facts.type == pytsk3.TSK_FS_META_TYPE_REG and not facts.size and name.endswith(_LABELS)
        )
        return is_a_label or facts.type in _VIRTUAL or (self._is_ntfs and facts.addr < _NTFS_OWN_FILES)

    def _one(self, file: Any, path: str, depth: int) -> Iterator[Entry]:
        facts = file.info.meta
        is_a_folder = facts.type == pytsk3.TSK_FS_META_TYPE_DIR
        if self._is_ntfs:
            yield from _streams(file, path)
        elif not is_a_folder:
            is_a_file = facts.type == pytsk3.TSK_FS_META_TYPE_REG
            yield Entry(path, facts.size, _blocks(file, facts.size) if is_a_file else None)
        if is_a_folder and facts.addr not in self._seen_folders:
            self._seen_folders.add(facts.addr)
            yield from self.entries(f"{path}/", facts.addr, depth + 1)

    def entries(self, folder: str, number: int | None = None, depth: int = 0) -> Iterator[Entry]:
        if depth > _MAX_DEPTH:
            yield unreadable(folder, f"its folders are nested more than {_MAX_DEPTH} deep")
            return
        try:
            listed = list(self._system.open_dir(inode=self._system.info.root_inum if number is None else number))
        except OSError:
            yield unreadable(folder or "(its files)", "this folder is corrupt")
            return
        for file in listed:
            name = entry_name(file.info.name.name)
            if name in (".", "..") or not int(file.info.name.flags) & int(pytsk3.TSK_FS_NAME_FLAG_ALLOC):
                continue
            if file.info.meta is None:
                yield unreadable(folder + name, "its entry is corrupt")
            elif not self._is_its_own(name, file.info.meta, depth):
                yield from self._one(file, folder + name, depth)


def _offsets_of_partitions(disk: _Disk) -> list[int]:
    try:
        table = pytsk3.Volume_Info(disk)
    except OSError:
        return []
    in_use = (one for one in table if int(one.flags) & int(pytsk3.TSK_VS_PART_FLAG_ALLOC))
    offsets = (one.start * table.info.block_size for one in in_use)
    # Windows reserves a partition, and leaves it empty.
    return [at for at in offsets if at >= disk.get_size() or disk.read(at, _BLOCK_BYTES).strip(b"\0")]


def _of_disk(disk: _Disk) -> Iterator[Entry]:
    """Yield the files of each partition. A disk may also have a file system at its very start, or only that."""
    partitions = _offsets_of_partitions(disk)
    systems: dict[int, _FileSystem | None] = {}
    for offset in dict.fromkeys((0, *partitions)):
        try:
            systems[offset] = _FileSystem(disk, offset)
        except OSError:
            if offset or not partitions:
                systems[offset] = None
    for number, system in enumerate(systems.values(), 1):
        if system is None:
            yield unreadable(f"partition {number}", "its file system is encrypted, damaged or of an unknown kind")
        else:
            yield from system.entries(f"partition {number}/" if len(systems) > 1 else "")


def entries(file: BinaryIO, kind: str) -> Iterator[Entry]:
    """Yield the files of an image, each of which is read only when its blocks are."""
    try:
        yield from _of_disk(_opened(file, kind))
    except (OSError, OverflowError, RuntimeError) as error:
        raise DamagedError("it is cut short or corrupt") from error
