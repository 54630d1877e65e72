"""File types, as libmagic tells them, under the names that reports give them."""

import io
import re
import struct
from typing import BinaryIO

import magic
import olefile

from blastcell.intake._identifying._pickles import is_pickle
from blastcell.intake._identifying.editing import from_wide
from blastcell.model.display import one_line
from blastcell.model.intake import CRX, PICKLE

TAR = "tar archive"
ZIP = "zip archive"
RAR = "RAR archive"
RAR_5 = "RAR 5 archive"
DEB = "Debian package"
GZIP = "gzip data"
BZIP2 = "bzip2 data"
XZ = "xz data"
LZMA = "LZMA data"
ZSTD = "zstd data"
TEXT = "text"
DATA = "data"
EMPTY = "empty file"
MAC_METADATA = "macOS metadata"
OFFICE = "Office document"
ACTIVE_MIME = "Office macro project"
RTF = "RTF document"
ONENOTE = "OneNote document"
PDF = "PDF document"
CALENDAR = "calendar entry"
OUTLOOK = "Outlook message"
TNEF = "TNEF message"
WINDOWS_SHORTCUT = "Windows shortcut"
MSI = "Windows installer"
MSIX = "MSIX package"
ISO = "ISO image"
VHD = "VHD disk image"
VHDX = "VHDX disk image"
RAW_DISK = "raw disk image"
DMG = "Apple disk image"
ASAR = "Electron archive"
SEVEN_ZIP = "7z archive"
WINDOWS_METADATA = "Windows metadata"
METADATA = (MAC_METADATA, WINDOWS_METADATA)
DISKS = (VHD, VHDX, RAW_DISK)
_AR = "ar archive"

COMPOUND_START = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
TNEF_START = b"\x78\x9f\x3e\x22"

_OPENED_BY_MIME = {
    "application/x-tar": TAR,
    "application/x-gtar": TAR,
    "application/x-ustar": TAR,
    "application/gzip": GZIP,
    "application/x-bzip2": BZIP2,
    "application/x-xz": XZ,
    "application/x-lzma": LZMA,
    "application/zstd": ZSTD,
    "application/x-compress": "compress data",
    "application/x-7z-compressed": SEVEN_ZIP,
    "application/x-iso9660-image": ISO,
    "application/x-archive": _AR,
    "application/x-cpio": "cpio archive",
    "application/x-arj": "ARJ archive",
    "application/x-lzh-compressed": "LHA archive",
    "application/x-xar": "xar archive",
    "application/x-ms-wim": "Windows image",
    "application/vnd.ms-cab-compressed": "Windows cabinet",
}
_OTHERS_BY_MIME = {
    "application/vnd.debian.binary-package": DEB,
    "application/x-rpm": "RPM package",
    "application/x-ms-shortcut": WINDOWS_SHORTCUT,
    "application/pdf": PDF,
    "application/postscript": "PostScript document",
    "text/rtf": RTF,
    "text/calendar": CALENDAR,
    "application/vnd.ms-outlook": OUTLOOK,
    "application/x-msi": MSI,
    "application/x-mach-binary": "Mach-O program",
    "application/x-java-applet": "Java class or Mach-O program",
    "application/wasm": "WebAssembly module",
}
_PICTURES_BY_MIME = {
    "image/png": "PNG picture",
    "image/jpeg": "JPEG picture",
    "image/gif": "GIF picture",
    "image/bmp": "BMP picture",
    "image/webp": "WebP picture",
    "image/vnd.microsoft.icon": "icon picture",
    "image/tiff": "TIFF picture",
    "image/heic": "HEIC picture",
    "image/heif": "HEIC picture",
    "image/avif": "AVIF picture",
}
# Windows Media is left out, since such a file can make its player open a page.
_RECORDINGS_BY_MIME = {
    **dict.fromkeys(("audio/mpeg", "audio/x-wav", "audio/ogg", "audio/flac", "audio/x-m4a"), "sound recording"),
    **dict.fromkeys(("audio/amr", "audio/x-aiff", "audio/midi", "audio/x-hx-aac-adts"), "sound recording"),
    **dict.fromkeys(("video/mp4", "video/x-m4v", "video/quicktime", "video/3gpp", "video/mpeg"), "video recording"),
    **dict.fromkeys(("video/webm", "video/x-matroska", "video/x-msvideo", "video/ogg"), "video recording"),
}
RECORDINGS = frozenset(_RECORDINGS_BY_MIME.values())
RASTER_PICTURES = tuple(_PICTURES_BY_MIME.values())
# libmagic has no MIME type for these, or one for many. The first that fits counts.
_OPENED_BY_DESCRIPTION = {
    "RAR archive data, v5": RAR_5,
    "RAR archive data": RAR,
    "Squashfs filesystem": "SquashFS image",
    "UDF filesystem": ISO,
    "MS Windows HtmlHelp": "compiled help file",
    "Macintosh HFS Extended": "HFS+ file system",
    "Apple File System": "APFS file system",
}
_OTHERS_BY_DESCRIPTION = {
    "Composite Document File": OFFICE,
    "CDFV2": OFFICE,
    "OLE 2 Compound Document": OFFICE,
    "Rich Text Format": RTF,
    "Windows Enhanced Metafile": "metafile picture",
    "StarView MetaFile": "metafile picture",
    "Windows metafile": "metafile picture",
    "WebAssembly": "WebAssembly module",
    "AppleDouble": MAC_METADATA,
    "Apple Desktop Services Store": MAC_METADATA,
}
ARCHIVE_TYPES = frozenset((ZIP, DMG, ASAR, *DISKS, *_OPENED_BY_MIME.values(), *_OPENED_BY_DESCRIPTION.values()))
_BY_MIME = _OPENED_BY_MIME | _OTHERS_BY_MIME | _PICTURES_BY_MIME | _RECORDINGS_BY_MIME
_BY_DESCRIPTION = _OPENED_BY_DESCRIPTION | _OTHERS_BY_DESCRIPTION
# libmagic names a zip for what its first member suggests, which its maker is free to choose.
_ZIP_STARTS = (b"PK\3\4", b"PK\5\6", b"PK\7\x08PK", b"PK00PK")
# libmagic lacks some of these, and is stricter about others than the program that opens them.
_BY_START = {
    TNEF_START: TNEF,
    b"\xe4\x52\x5c\x7b\x8c\xd8\xa7\x4d": ONENOTE,
    b"ActiveMime\0": ACTIVE_MIME,
    b"{\\rt": RTF,
    b"vhdxfile": VHDX,
    b"conectix\0": VHD,
    b"Cr24\2\0": CRX,
    b"Cr24\3\0": CRX,
    b"L\0\0\0\1\x14\2\0": WINDOWS_SHORTCUT,
}
_LATE_PDF = re.compile(rb"%PDF-\d\.\d\s")
_CALENDAR_START = re.compile(rb"\s*BEGIN:VCALENDAR", re.IGNORECASE)
_CONTROLS = re.compile(rb"[\0-\x06\x0e-\x19]")
_SEARCHED_BYTES = 1 << 20
_SECTOR_BYTES = 512
_BY_LAST_SECTOR = {b"conectix\0": VHD, b"koly\0\0\0\4": DMG}
_ASAR_START = re.compile(rb'\x04\0\0\0.{12}\{"files":', re.DOTALL)
_BOOT_SECTOR_END = b"\x55\xaa"
# The two files that Windows leaves in "System Volume Information" on every stick.
_OF_A_VOLUME = re.compile(rb"\x0c\0\0\0.{8}|\{\0([0-9A-F-]\0){36}\}\0", re.DOTALL)


def is_binary(data: bytes) -> bool:
    return bool(_CONTROLS.search(data))


def is_picture(kind: str) -> bool:
    return kind.endswith(" picture")


def _is_outlook_message(data: bytes) -> bool:
    """Tell whether data is an Outlook message. libmagic sees only the start of its directory, and can be misled."""
    if not data.startswith(COMPOUND_START) or "__substg1.0_".encode("utf-16-le") not in data:
        return False
    try:
        return any(path[0].startswith("__substg1.0_") for path in olefile.OleFileIO(io.BytesIO(data)).listdir())
    except (OSError, ValueError, IndexError, struct.error, RecursionError):
        return False


def _by_own_signs(data: bytes) -> str | None:
    if _is_outlook_message(data):
        return OUTLOOK
    head = from_wide(data[:256]).removeprefix(b"\xef\xbb\xbf")
    if _CALENDAR_START.match(head):
        return CALENDAR
    if is_pickle(data):
        return PICKLE
    if _ASAR_START.match(data):
        return ASAR
    if _OF_A_VOLUME.fullmatch(data):
        return WINDOWS_METADATA
    if len(data) > _SECTOR_BYTES:
        last = data[-_SECTOR_BYTES:]
        if kind := next((kind for start, kind in _BY_LAST_SECTOR.items() if last.startswith(start)), None):
            return kind
    return next((kind for start, kind in _BY_START.items() if data.startswith(start)), None)


def known_type(data: bytes) -> str | None:
    """Return the type of data, if it is one that this module names. Programs, scripts and e-mail are not among them."""
    if data.startswith(_ZIP_STARTS):
        return ZIP
    if own := _by_own_signs(data):
        return own
    head = data[:_SEARCHED_BYTES]
    mime = magic.from_buffer(head, mime=True)
    name = _BY_MIME.get(mime)
    if name is None and mime != "text/plain":  # Asking again costs as much again.
        description = magic.from_buffer(head)
        name = next((name for start, name in _BY_DESCRIPTION.items() if description.startswith(start)), None)
    if (
        name is None and _LATE_PDF.search(data[:1024]) and b"%%EOF" in data[-32:]
    ):  # Readers look this far for its start.
        return PDF
    if name is None and data[_SECTOR_BYTES - 2 : _SECTOR_BYTES] == _BOOT_SECTOR_END and b"\0" in head[:_SECTOR_BYTES]:
        return RAW_DISK
    # A line of text may begin as bzip2 does. Of all archives, only ar can be text throughout.
    is_only_a_likeness = name in ARCHIVE_TYPES | RECORDINGS and name != _AR and not is_binary(head)
    return None if is_only_a_likeness else name


def type_of_large(file: BinaryIO) -> str | None:
    """Return the known type of a file that is too large to hold, by its two ends."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(_SEARCHED_BYTES)
    file.seek(max(size - _SECTOR_BYTES, len(head)))
    return known_type(head + file.read())


def describe(data: bytes) -> str:
    """Return libmagic's description of binary data that is of no known type."""
    return one_line(magic.from_buffer(data[:_SEARCHED_BYTES]).partition(",")[0], 60)
