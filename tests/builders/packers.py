"""Files laid out as UPX and PyInstaller lay them out. Debian has neither."""

import ctypes
import lzma
import marshal
import struct
import zlib


def _block(content, method):
    if method == 14:
        shape = [{"id": lzma.FILTER_LZMA1, "lc": 3, "lp": 0, "pb": 2}]
        packed = b"\x1a\x03" + lzma.compress(content, lzma.FORMAT_RAW, filters=shape)
    else:
        output = ctypes.create_string_buffer(2 * len(content) + 512)
        length = ctypes.c_uint()
        ctypes.CDLL("libucl.so.1").ucl_nrv2b_99_compress(
            content, len(content), output, ctypes.byref(length), None, 5, None, None
        )
        packed = output.raw[: length.value]
    packed = packed if len(packed) < len(content) else content
    return struct.pack("<IIB3x", len(content), len(packed), method) + packed


def upx(program, method=14, mark=b"UPX!"):
    """`program` is a 64-bit ELF file. What comes of it does not run."""
    (count,) = struct.unpack_from("<H", program, 56)
    headers = [struct.unpack_from("<I4xQ16xQ", program, 64 + 56 * number) for number in range(count)]
    loads = [(start, start + size) for kind, start, size in headers if kind == 1]
    cut = 64 + 56 * count
    loaded = [(0, cut), (cut, loads[0][1]), *loads[1:]]
    between = zip((end for _, end in loads), (*(start for start, _ in loads[1:]), len(program)), strict=True)
    first, last = (
        b"".join(_block(program[start:end], method) for start, end in spans if end > start)
        for spans in (loaded, between)
    )
    stub = (
        program[:32]
        + bytes(16)
        + program[48:56]
        + bytes(8)
        + bytes(4)
        + mark
        + struct.pack("<8xII", *[len(program)] * 2)
    )
    return stub + first + b"\x90" * 99 + _block(b"its own code " * 9, method) + b"\x90" * 7 + last + bytes(4) + mark


def pyinstaller(launcher, script, module):
    """`launcher` is any program, and still runs."""
    stored = zlib.compress(marshal.dumps(compile(module, "helper", "exec")))
    modules = (
        b"PYZ\0\xa7\r\r\n" + (12 + len(stored)).to_bytes(4) + stored + marshal.dumps([("helper", (0, 12, len(stored)))])
    )
    code = zlib.compress(marshal.dumps(compile(script, "main", "exec")))
    content = table = b""
    for name, kind, is_packed, data in (
        (b"PYZ.pyz", b"z", 0, modules),
        (b"main", b"s", 1, code),
        (b"../x", b"x", 0, b"a"),
    ):
        table += struct.pack("!IIIIBc14s", 32, len(content), len(data), 0, is_packed, kind, name)
        content += data
    length = len(content) + len(table) + 88
    cookie = struct.pack(
        "!8sIIII64s", b"MEI\x0c\x0b\x0a\x0b\x0e", length, len(content), len(table), 311, b"libpython3.11.so"
    )
    return launcher + content + table + cookie
