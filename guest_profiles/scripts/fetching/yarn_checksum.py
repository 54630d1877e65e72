"""The checksum that Yarn 2 and later keep in a lock file: the SHA-512 of the zip into which they repack a package.

The method of such a checksum is `yarn` followed by the lock file's cache key. So `yarn8` is version 8 of Yarn's cache
with its usual compression, and `yarn10c0` is version 10 at compression level 0.
"""

import hashlib
import io
import posixpath
import re
import stat
import struct
import tarfile
import zipfile
import zlib

METHOD = re.compile(r"yarn(?P<cache>\d+)(c(?P<level>\d))?")
_FOLDER = (stat.S_IFDIR | 0o755, b"")
_MIDNIGHT_OF_1980 = (0, 0x0021)  # the time and date of every entry in MS-DOS's form, up to version 7 of the cache
_JUNE_OF_1984 = (0xAE40, 0x08D6)  # from version 8
_MADE_ON_UNIX = 0x033F
_NAME_IS_UTF_8 = 0x0800
_LEVEL_FLAGS = {1: 4, 2: 4, 8: 2, 9: 2}  # A zip marks the fastest and the best levels.
_LIBZIP_BUFFER = 8192
_LIBZIP_MEMORY_LEVEL = 9


def _entries(name, tarball):
    """Return the mode and content of each path in the zip, in order. A folder comes before the first thing in it."""
    entries = {}

    def add_folder(path):
        if path:
            add_folder(posixpath.dirname(path))
            entries.setdefault(f"{path}/", _FOLDER)

    with tarfile.open(fileobj=io.BytesIO(tarball)) as archive:
        for entry in archive:
            _, *parts = posixpath.normpath(entry.name).split("/")
            if not parts or entry.name.startswith("/") or ".." in entry.name.split("/"):
                continue
            path = "/".join(("node_modules", name, *parts))
            if entry.isdir():
                add_folder(path)
            elif entry.issym():
                add_folder(posixpath.dirname(path))
                entries[path] = (stat.S_IFLNK | 0o777, entry.linkname.encode())
            elif entry.isfile():
                add_folder(posixpath.dirname(path))
                mode = 0o755 if entry.mode & 0o111 else 0o644
                entries[path] = (stat.S_IFREG | mode, archive.extractfile(entry).read())
    return entries


def _compressed(content, level):
    """Return the zip's compression method, its flags and the bytes for one entry. No level is Yarn's "mixed"."""
    if level == 0:
        return zipfile.ZIP_STORED, 0, content
    compressor = zlib.compressobj(level or 9, zlib.DEFLATED, -zlib.MAX_WBITS, _LIBZIP_MEMORY_LEVEL)
    deflated = compressor.compress(content) + compressor.flush()
    # libzip can go back to storing a file only while all of it is still in its buffer.
    if level is None and len(content) <= len(deflated) < _LIBZIP_BUFFER:
        return zipfile.ZIP_STORED, 0, content
    return zipfile.ZIP_DEFLATED, _LEVEL_FLAGS.get(level or 9, 0), deflated


def _zip(entries, time, level):
    """Write the zip byte for byte as Yarn's libzip does. Python's zipfile has other flags and another memory level."""
    files = bytearray()
    directory = bytearray()
    for path, (mode, content) in entries.items():
        name = path.encode(errors="surrogateescape")
        method, flags, data = _compressed(content, 0 if stat.S_ISDIR(mode) else level)
        flags |= 0 if path.isascii() else _NAME_IS_UTF_8
        needed_version = 20 if stat.S_ISDIR(mode) or method == zipfile.ZIP_DEFLATED else 10
        header = struct.pack("<5H", needed_version, flags, method, *time)
        header += struct.pack("<3I2H", zlib.crc32(content), len(data), len(content), len(name), 0)
        directory += struct.pack("<4sH", b"PK\1\2", _MADE_ON_UNIX) + header
        directory += struct.pack("<3H2I", 0, 0, 0, mode << 16, len(files)) + name
        files += b"PK\3\4" + header + name + data
    count = min(len(entries), 0xFFFF)
    return files + directory + struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, count, count, len(directory), len(files), 0)


def yarn_checksum(method, name, tarball):
    """Return the checksum of a package's tarball, with its method in front."""
    key = METHOD.fullmatch(method)
    time = _JUNE_OF_1984 if int(key["cache"]) >= 8 else _MIDNIGHT_OF_1980
    level = int(key["level"]) if key["level"] else None
    packed = _zip(_entries(name, tarball), time, level)
    return f"{method}:{hashlib.sha512(packed).hexdigest()}"
