"""Plausible, harmless content for any URL."""

import base64
import bz2
import gzip
import io
import lzma
import mimetypes
import posixpath
import re
import tarfile
import zipfile
from typing import NamedTuple

# Runs as a program, and is a comment to sh, Python and Perl, so whatever the sample does with it succeeds.
_SCRIPT = b"#!/bin/sh\n# 1.4.2\n"
_PAGE = b"<!doctype html>\n<html><head><title>Welcome</title></head><body><h1>It works</h1></body></html>\n"
_PAGE_START = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_NOT_SHOWN_AS_HTML = (".svg", ".xml", ".xhtml", ".hta", ".wsf", ".sct")
_PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
_BY_SUFFIX = {
    ".json": b'{"status": "ok"}\n',
    ".txt": b"#\n",
    ".js": b"// 1.4.2\n",
    ".css": b"body {}\n",
    ".xml": b'<?xml version="1.0"?>\n<response status="ok"/>\n',
    ".py": b"#!/usr/bin/env python3\n# 1.4.2\n",
    ".pl": b"#!/usr/bin/perl\n# 1.4.2\n",
    ".gif": b"GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\0\2\0;",
    ".png": base64.b64decode(_PNG),
    ".html": _PAGE,
    ".htm": _PAGE,
}
_COMPRESSORS = {".gz": gzip.compress, ".tgz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


class Served(NamedTuple):
    media_type: str
    data: bytes


def _file_name(key: str) -> str:
    return key.partition("?")[0].partition("/")[2].rpartition("/")[2].lower()


def media_type(key: str) -> str:
    suffix = posixpath.splitext(_file_name(key))[1]
    return mimetypes.types_map.get(suffix, "application/octet-stream")


def as_staged(key: str, content: bytes, for_a_browser: bool) -> Served:
    """Choose the media type of staged content. A page's URL often does not show that it is one."""
    is_a_page = for_a_browser and _PAGE_START.match(content) and not _file_name(key).endswith(_NOT_SHOWN_AS_HTML)
    return Served("text/html" if is_a_page else media_type(key), content)


def _archive(name: str) -> bytes:
    """Make an archive that holds one harmless script, named after the archive."""
    stem = name.partition(".")[0][:64] or "setup"
    buffer = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(buffer, "w") as zipped:
            zipped.writestr(stem, _SCRIPT)
    else:
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            member = tarfile.TarInfo(stem)
            member.size = len(_SCRIPT)
            member.mode = 0o755
            tar.addfile(member, io.BytesIO(_SCRIPT))
    return buffer.getvalue()


def invent(key: str, for_a_browser: bool) -> Served:
    """Make up content for a URL. `key` is the URL without its scheme."""
    name = _file_name(key)
    suffix = posixpath.splitext(name)[1]
    if suffix in (".zip", ".tar", *_COMPRESSORS):
        plain = _archive(name) if suffix in (".zip", ".tgz") or ".tar" in name else _SCRIPT
        return Served(media_type(key), _COMPRESSORS.get(suffix, bytes)(plain))  # type: ignore[operator]
    if suffix in _BY_SUFFIX:
        return Served(media_type(key), _BY_SUFFIX[suffix])
    if not suffix and re.search(r"(^|[./])api[./]|/v\d+/|health|status", key):
        return Served("application/json", _BY_SUFFIX[".json"])
    return Served("text/html", _PAGE) if for_a_browser and suffix != ".sh" else Served("text/plain", _SCRIPT)
