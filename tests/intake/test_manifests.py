"""What an APK, a JAR and a Mach-O program say of themselves, though nothing here runs them."""

import struct

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.serialization import pkcs7

from blastcell.intake._static_facts.examining import examine
from tests.builders import signing
from tests.builders.containers import as_zip, by_tool

ANDROID = "http://schemas.android.com/apk/res/android"
NONE = 0xFFFFFFFF


def chunk(kind, header, body=b""):
    return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header) + len(body)) + header + body


def binary_manifest(package, permissions):
    """Write a manifest in Android's binary XML."""
    strings = ["name", "package", "android", ANDROID, "manifest", "uses-permission", package, *permissions]
    encoded = [struct.pack("<H", len(one)) + one.encode("utf-16-le") + bytes(2) for one in strings]
    offsets = b"".join(struct.pack("<I", sum(map(len, encoded[:at]))) for at in range(len(strings)))
    text = b"".join(encoded)
    pool = chunk(
        1, struct.pack("<5I", len(strings), 0, 0, 28 + len(offsets), 0), offsets + text + bytes(-len(text) % 4)
    )
    line = struct.pack("<II", 1, NONE)

    def element(name, namespace, attribute, value, inside=b""):
        start = struct.pack("<II6H", NONE, name, 20, 20, 1, 0, 0, 0)
        start += struct.pack("<IIIHBBI", namespace, attribute, value, 8, 0, 3, value)
        return chunk(0x102, line, start) + inside + chunk(0x103, line, struct.pack("<II", NONE, name))

    asked = b"".join(element(5, 3, 0, 7 + at) for at in range(len(permissions)))
    namespace = struct.pack("<II", 2, 3)
    tree = chunk(0x100, line, namespace) + element(4, NONE, 1, 6, asked) + chunk(0x101, line, namespace)
    return chunk(3, b"", pool + chunk(0x180, b"", struct.pack("<I", 0x01010003)) + tree)


def signature_file():
    acme = signing.acme()
    builder = pkcs7.PKCS7SignatureBuilder().set_data(b"").add_signer(acme.certificate, acme.key, hashes.SHA256())
    return {"META-INF/ACME.RSA": builder.sign(signing.DER, [pkcs7.PKCS7Options.DetachedSignature])}


def with_signing_block(package):
    def sized(content):
        return struct.pack("<I", len(content)) + content

    signed_data = sized(b"") + sized(sized(signing.acme().certificate.public_bytes(signing.DER)))
    pair = struct.pack("<I", 0x7109871A) + sized(sized(sized(signed_data)))
    pairs = struct.pack("<Q", len(pair)) + pair
    size = struct.pack("<Q", len(pairs) + 24)
    block = size + pairs + size + b"APK Sig Block 42"
    (start,) = struct.unpack("<I", package[-6:-2])
    return package[:start] + block + package[start:-6] + struct.pack("<IH", start + len(block), 0)


MANIFEST = {"AndroidManifest.xml": binary_manifest("example.notes", ["android.permission.READ_SMS"])}


@pytest.mark.parametrize(
    "make", [lambda: as_zip(MANIFEST | signature_file()), lambda: with_signing_block(as_zip(MANIFEST))]
)
def test_an_apk_gives_its_package_permissions_and_signer(make):
    static = examine(make()).static
    assert (static.header["package"], static.permissions) == ("example.notes", ("android.permission.READ_SMS",))
    assert "Acme Software Ltd" in static.header["signer, not verified"]
    assert static.signature.state == "none"


def test_a_jar_gives_its_main_class_permissions_and_signer():
    manifest = b"Manifest-Version: 1.0\r\nMain-Class: example.no\r\n tes.Main\r\nPermissions: all-permissions\r\n\r\n"
    static = examine(as_zip({"META-INF/MANIFEST.MF": manifest} | signature_file())).static
    assert (static.header["main-class"], static.permissions) == ("example.notes.Main", ("all-permissions",))
    assert "Acme Software Ltd" in static.header["signer, not verified"]


def test_a_mach_o_file_gives_its_header():
    built = by_tool("clang --target=arm64-apple-macos11 -c a.c -o $OUT", {"a.c": b"int main(void) { return 0; }"})
    header = examine(built).static.header
    assert (header["processors"], header["type"], header["code signature"]) == ("ARM64", "OBJECT", "none")
