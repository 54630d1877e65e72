"""Archives, e-mails and packages, made at test time. `files` maps names to bytes."""

import gzip
import hashlib
import io
import os
import struct
import subprocess
import tarfile
import tempfile
import zipfile
import zlib
from email.message import EmailMessage
from functools import reduce
from pathlib import Path

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes


def as_zip(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def as_tar(files, links=()):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            entry.mode = 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name in links:
            entry = tarfile.TarInfo(name)
            entry.type = tarfile.SYMTYPE
            entry.linkname = "/etc/passwd"
            archive.addfile(entry)
    return data.getvalue()


def as_tgz(files):
    return gzip.compress(as_tar(files), mtime=0)


def volumes_by_tool(command, files, suffix=""):
    """`command` is run in a folder with the files, and writes $OUT, or volumes beside it. They are given by name."""
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / "tree"
        tree.mkdir()
        output = Path(scratch) / f"out{suffix}"
        for name, content in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_bytes(content)
        environment = {**os.environ, "OUT": str(output), "LC_ALL": "C.UTF-8"}
        subprocess.run(command, shell=True, cwd=tree, env=environment, check=True, capture_output=True)
        return {path.name: path.read_bytes() for path in sorted(Path(scratch).glob("out*"))}


def by_tool(command, files, suffix=""):
    return volumes_by_tool(command, files, suffix)[f"out{suffix}"]


def _number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _number(value >> 7)


def _rar_block(*fields):
    body = b"".join(_number(field) if isinstance(field, int) else field for field in fields)
    sized = _number(len(body)) + body
    return zlib.crc32(sized).to_bytes(4, "little") + sized


def as_rar(files, password=None):
    """RAR 5, uncompressed: no free program writes RAR."""
    archive = b"Rar!\x1a\x07\1\0" + _rar_block(1, 0, 0)
    for name, content in files.items():
        stored = content
        extra = b""
        if password:
            salt = iv = bytes(range(16))
            key, proof = (hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 1024 + more) for more in (0, 32))
            check = bytes(reduce(int.__xor__, proof[at::8]) for at in range(8))
            record = bytes([1, 0, 1, 10]) + salt + iv + check + hashlib.sha256(check).digest()[:4]
            extra = _number(len(record)) + record
            stored = Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(content + bytes(-len(content) % 16))
        sizes = (3, len(extra), len(stored)) if extra else (2, len(stored))
        checksum = zlib.crc32(content).to_bytes(4, "little")
        named = name.encode()
        archive += _rar_block(2, *sizes, 4, len(content), 0o100644, checksum, 0, 1, len(named), named, extra) + stored
    return archive + _rar_block(5, 0, 0)


def as_solid_rar4(files):
    def block(kind, flags, body):
        head = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(head) & 0xFFFF) + head

    archive = b"Rar!\x1a\x07\0" + block(0x73, 0x08, bytes(6))
    for number, (name, content) in enumerate(files.items()):
        facts = (len(content), len(content), 3, zlib.crc32(content), 0x50210000, 29, 0x30, len(name), 0o100644)
        body = struct.pack("<IIBIIBBHI", *facts) + name.encode()
        archive += block(0x74, 0x8010 if number else 0x8000, body) + content
    return archive + block(0x7B, 0x4000, b"")


def as_mail(text, files, html=None):
    mail = EmailMessage()
    mail["From"] = "billing@sender.example"
    mail["To"] = "desk@corp.example"
    mail["Subject"] = "Rechnung für März"
    mail.set_content(text)
    if html:
        mail.add_alternative(html, subtype="html")
    for name, content in files.items():
        mail.add_attachment(content, maintype="application", subtype="octet-stream", filename=name)
    return bytes(mail)


def as_deb(files, depends="libc6", more="", prepare=":"):
    """`more` is further lines of its control file. `prepare` is a command that is run in its tree."""
    control = (
        f"Package: tool\nVersion: 1\nArchitecture: all\nMaintainer: Test\nDepends: {depends}\nDescription: A test\n"
    )
    command = f"chmod -R 755 . && {prepare} && dpkg-deb --build . $OUT"
    return by_tool(command, {"DEBIAN/control": (control + more).encode(), **files})


def as_wheel(name, files, metadata="", version="1.0"):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}".encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    return as_zip(files | {f"{info}/RECORD": "".join(f"{path},,\n" for path in files).encode()})
