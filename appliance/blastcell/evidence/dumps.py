"""A run's memory dumps as files: the pages of each end to end, and a map of their addresses."""

import itertools
from collections.abc import Iterator, Sequence

from blastcell.evidence.folder import Folder
from blastcell.evidence.tails import pages_in

_PAGE_BYTES = 4096


def _map(addresses: Sequence[int]) -> bytes:
    """Describe a dump with one line for each contiguous range: its addresses, and its offset in the dump."""
    lines = []
    for _, stretch in itertools.groupby(enumerate(addresses), lambda page: page[1] - page[0] * _PAGE_BYTES):
        pages = list(stretch)
        index, start = pages[0]
        lines.append(f"{start:012x}-{start + len(pages) * _PAGE_BYTES:012x} {index * _PAGE_BYTES:08x}\n")
    return "".join(lines).encode()


def dump_files(folder: Folder) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each dump's files. With several vCPUs, a dump may have numbered parts."""
    parts: dict[int, int] = {}
    for number, group in itertools.groupby(pages_in(folder), lambda page: page.dump):
        pages = list(group)
        parts[number] = part = parts.get(number, 0) + 1
        name = f"dump-{number}" if part == 1 else f"dump-{number}.{part}"
        yield f"{name}.bin", b"".join(page.content for page in pages)
        yield f"{name}.map", _map([page.address for page in pages])
