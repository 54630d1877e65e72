"""File types, as libmagic tells them, under the names that reports give them."""

import re

import magic

from blastcell.model._display import one_line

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
_AR = "ar archive"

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
    "application/x-7z-compressed": "7z archive",
    "application/x-iso9660-image": "ISO image",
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
    "application/x-ms-shortcut": "Windows shortcut",
    "application/pdf": "PDF document",
    "application/postscript": "PostScript document",
    "text/rtf": "RTF document",
    "text/calendar": "calendar entry",
    "application/vnd.ms-outlook": "Outlook message",
    "application/x-msi": "Windows installer",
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
}
# libmagic has no MIME type for these, or one for many. The first that fits counts.
_OPENED_BY_DESCRIPTION = {
    "RAR archive data, v5": RAR_5,
    "RAR archive data": RAR,
    "Squashfs filesystem": "SquashFS image",
    "UDF filesystem": "ISO image",
}
_OTHERS_BY_DESCRIPTION = {
    "Composite Document File": "Office document",
    "Rich Text Format": "RTF document",
    "WebAssembly": "WebAssembly module",
    "AppleDouble": MAC_METADATA,
    "Apple Desktop Services Store": MAC_METADATA,
}
ARCHIVE_TYPES = frozenset((ZIP, *_OPENED_BY_MIME.values(), *_OPENED_BY_DESCRIPTION.values()))
_BY_MIME = _OPENED_BY_MIME | _OTHERS_BY_MIME | _PICTURES_BY_MIME
_BY_DESCRIPTION = _OPENED_BY_DESCRIPTION | _OTHERS_BY_DESCRIPTION
# libmagic names a zip for what its first member suggests, which its maker is free to choose.
_ZIP_STARTS = (b"PK\3\4", b"PK\5\6", b"PK\7\x08PK", b"PK00PK")
_CONTROLS = re.compile(rb"[\0-\x06\x0e-\x19]")
_SEARCHED_BYTES = 1 << 20


def is_binary(data: bytes) -> bool:
    return bool(_CONTROLS.search(data))


def known_type(data: bytes) -> str | None:
    """One of the types that have a name here, unless it is a program, a script or an e-mail."""
    if data.startswith(_ZIP_STARTS):
        return ZIP
    head = data[:_SEARCHED_BYTES]
    mime = magic.from_buffer(head, mime=True)
    name = _BY_MIME.get(mime)
    if name is None and mime != "text/plain":  # Asking again costs as much again.
        description = magic.from_buffer(head)
        name = next((name for start, name in _BY_DESCRIPTION.items() if description.startswith(start)), None)
    # A line of text may begin as bzip2 does. Of all archives, only ar can be text throughout.
    is_only_a_likeness = name in ARCHIVE_TYPES and name != _AR and not is_binary(head)
    return None if is_only_a_likeness else name


def describe(data: bytes) -> str:
    """What libmagic calls binary data that is of no known type."""
    return one_line(magic.from_buffer(data[:_SEARCHED_BYTES]).partition(",")[0], 60)
