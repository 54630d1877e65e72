"""A MACO extractor. docs/rules.md says how extractors are run."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from maco import extractor, model

_ENDINGS = "com|net|org|info|biz|xyz|top|ru|su|cn|io|cc|pw|me|online|site|onion|example|test"
_NAME = rf"(?:[a-z0-9][a-z0-9-]{{0,62}}\.){{1,6}}(?:{_ENDINGS})"
_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_ADDRESS = rf"(?!0){_OCTET}(?:\.{_OCTET}){{3}}"
_ENTRY = re.compile(rf"(?:(https?|ftp|tcp)://)?({_NAME}|{_ADDRESS})(?::(\d{{1,5}}))?(/[!-~]{{0,200}})?".encode())
_ANCHOR = re.compile(rf"\.(?:{_ENDINGS}|\d{{1,3}}\.\d{{1,3}}\.\d)".encode())
# Ordinary text, and tables of small numbers, turn into names under one key or another.
_LOOKS_SO_BY_CHANCE = re.compile(rb"\A[\w/,.:+-]+\Z|\0.*\0|\0.{0,3}\Z", re.DOTALL)
_SEPARATORS = b"\0\n ,;|"
_REACH = 256
_SHORTEST = 10
_MOST = 100


def _entries(content: bytes, key: int) -> Iterator[re.Match[bytes]]:
    """An entry lies between separators, which may have been hidden with it or left as they were."""
    clear = content.translate(bytes(byte ^ key for byte in range(256)))
    edges = _SEPARATORS + bytes([key])
    for anchor in _ANCHOR.finditer(clear):
        first = max(0, anchor.start() - _REACH)
        entry = next(
            (one for one in _ENTRY.finditer(clear, first, anchor.end() + _REACH) if one.end() > anchor.start()), None
        )
        if entry is None or len(entry[0]) < _SHORTEST or entry.start() > anchor.start():
            continue
        text = entry[0].partition(bytes([key]))[0] if entry[4] else entry[0]
        end = entry.start() + len(text)
        is_whole = clear[entry.start() - 1 : entry.start()] in edges and clear[end : end + 1] in edges
        if (
            is_whole
            and not _LOOKS_SO_BY_CHANCE.search(content[entry.start() : end])
            and (whole := _ENTRY.fullmatch(text))
        ):
            yield whole


def _is_telling(entry: re.Match[bytes], content: bytes, key: int) -> bool:
    """Whether one entry is enough: it has a scheme or a port, or it is a name whose closing NUL was hidden too."""
    has_hidden_end = bytes(byte ^ key for byte in entry[0] + b"\0") in content
    return bool(entry[1] or entry[3] or (has_hidden_end and re.search(rb"\.[a-z]{3,}\Z", entry[0])))


class XorAddressTable(extractor.Extractor):
    """Names, addresses and URLs that a program hides under a key of one byte, as Mirai and its kin do."""

    family = "XOR-hidden addresses"
    author = "Blastcell"
    last_modified = "2026-12-29"
    yara_rule = "rule small_program { condition: (uint32(0) == 0x464c457f or uint16(0) == 0x5a4d) and filesize < 2MB }"

    def run(self, stream: BinaryIO, matches: list[Any]) -> model.ExtractorModel | None:
        content = stream.read()
        tables = {key: {entry[0]: entry for entry in _entries(content, key)} for key in range(1, 256)}
        key = max(tables, key=lambda key: sum(map(len, tables[key])))
        if len(tables[key]) < 2 and not any(_is_telling(entry, content, key) for entry in tables[key].values()):
            return None
        found = model.ExtractorModel(family=self.family)
        found.encryption.append(found.Encryption(algorithm="XOR", key=f"0x{key:02x}", usage="config"))
        for entry in list(tables[key].values())[:_MOST]:
            scheme, host, port, _ = (part.decode() for part in entry.groups(b""))
            location = "server_ip" if host.replace(".", "").isdigit() else "server_domain"
            if scheme.startswith("http"):
                found.http.append(found.Http(uri=entry[0].decode(), hostname=host))
            else:
                found.tcp.append(found.Connection(**{location: host}, server_port=int(port) if port else None))
        return found
