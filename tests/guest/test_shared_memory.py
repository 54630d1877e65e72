"""Parting a saved guest. Every test of the service restores real ones."""

import contextlib
import io
import os
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.guest.shared_memory import split_saved_guest
from blastcell.model.errors import ApplianceError

PAGE = 4096
XML = b"<domain><vcpu>1</vcpu><kernel>/image/vmlinuz</kernel></domain>\0"
FOOTER = (0x10).to_bytes(8) + b"\x7e\0\0\0\3"
# A block, a page of it, and the byte that fills it. Later ones overwrite earlier ones.
PAGES = st.lists(st.tuples(st.sampled_from([b"pc.ram", b"pc.bios"]), st.integers(0, 7), st.integers(0, 2)), max_size=20)


def stream(pages):
    blocks = b"\6pc.ram" + (1 << 20).to_bytes(8) + b"\7pc.bios" + (8 * PAGE).to_bytes(8)
    data = b"QEVM\0\0\0\3\7\0\0\0\2pc\1\0\0\0\3\3ram" + bytes(8) + ((1 << 20) + 8 * PAGE | 4).to_bytes(8) + blocks
    data += FOOTER + b"\2\0\0\0\3"
    last = None
    for block, number, byte in pages:
        flags = (8 if byte else 2) | (0x20 if block == last else 0)
        data += (number * PAGE | flags).to_bytes(8)
        data += b"" if block == last else bytes([len(block)]) + block
        data += bytes([byte]) * (PAGE if byte else 1)
        last = block
    return data + FOOTER + b"\3\0\0\0\3" + FOOTER + b"devices"


def saved(pages):
    described = XML + b"<cookie/>\0"
    return struct.pack("=16s5I56x", b"LibvirtQemudSave", 2, len(described), 1, 0, len(XML)) + described + stream(pages)


def content(file):
    return os.pread(file.fileno(), 1 << 21, 0)


@given(PAGES)
def test_each_page_goes_to_its_place(pages):
    expected = bytearray(1 << 20)
    for block, number, byte in pages:
        if block == b"pc.ram":
            expected[number * PAGE : (number + 1) * PAGE] = bytes([byte]) * PAGE
    with contextlib.closing(split_saved_guest(io.BytesIO(saved(pages)), 1)) as split:
        assert content(split.memory) == expected
        rest = content(split.rest)
    _, _, length, _, _, cookie_at = struct.unpack_from("=16s5I", rest)
    assert rest[92 + cookie_at : 92 + length] == b"<cookie/>\0"
    assert rest.count(b"\6pc.ram") == 1
    assert rest.count(bytes([1]) * PAGE) == sum(block == b"pc.bios" and byte == 1 for block, _, byte in pages)
    assert rest.endswith(b"devices")


@given(PAGES, st.data())
def test_a_save_that_is_cut_is_refused(pages, data):
    whole = saved(pages)
    cut = whole[: data.draw(st.integers(0, len(whole) - len(b"devices") - 1))]
    with pytest.raises(ApplianceError, match="cannot be shared"):
        split_saved_guest(io.BytesIO(cut), 1)


def test_nobody_can_change_what_slots_share():
    with contextlib.closing(split_saved_guest(io.BytesIO(saved([])), 1)) as split:
        for file in split:
            with open(f"/proc/self/fd/{file.fileno()}", "r+b", buffering=0) as again:  # as QEMU opens it
                with pytest.raises(PermissionError):
                    again.write(b"x")
                with pytest.raises(PermissionError):
                    again.truncate(0)
