"""What packages and programs that no guest can run say of themselves: APK, JAR, MSI, MSIX and Mach-O."""

import io
import re
import struct
import zipfile
from collections.abc import Iterable, Iterator
from email.parser import BytesHeaderParser
from typing import Any

import msgspec

from blastcell.intake._formats import installers, zip
from blastcell.intake._identifying.types import MSI
from blastcell.model.display import one_line
from blastcell.model.results.programs import VersionResource

Facts = dict[str, Any]
MACH_O_STARTS = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xfe\xed\xfa\xce", b"\xca\xfe\xba\xbe\0\0\0")
_MAX_MANIFEST_BYTES = 16 << 20
_MAX_LISTED = 500
_MAX_VALUE = 2000
_SIGNER = "signer, not verified"
_SIGNATURE_FILE = re.compile(r"META-INF/[^/]+\.(RSA|DSA|EC)", re.IGNORECASE)
_ANDROID = "{http://schemas.android.com/apk/res/android}"
_SIGNING_BLOCK_END = b"APK Sig Block 42"
_SIGNATURE_SCHEMES = (0x7109871A, 0xF05368C0)  # versions 2 and 3
_OF_A_JAR = ("Main-Class", "Launcher-Agent-Class", "Premain-Class", "Class-Path", "Created-By")
_CUSTOM_ACTIONS = {1: "calls a DLL", 2: "runs a program", 5: "runs JScript", 6: "runs VBScript"}


def _shown(values: dict[str, object]) -> dict[str, str]:
    return {name: one_line(str(value), _MAX_VALUE) for name, value in values.items() if value}


def _listed(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(one_line(name, 200) for name in names if name))[:_MAX_LISTED]


def _version(**values: object) -> VersionResource:
    return VersionResource(**{name: one_line(str(value or ""), 200) for name, value in values.items()})


def _read(package: zipfile.ZipFile, name: str) -> bytes:
    with package.open(name) as file:
        return file.read(_MAX_MANIFEST_BYTES)


def _parts(data: bytes, layout: str = "<I") -> Iterator[bytes]:
    """Yield pieces of data that each begin with their length."""
    width = struct.calcsize(layout)
    at = 0
    while at + width <= len(data):
        (length,) = struct.unpack_from(layout, data, at)
        yield data[at + width : at + width + length]
        at += width + length


def _certificates_in_the_block(data: bytes, end: int) -> Iterator[bytes]:
    """Yield the signers' certificates in the block that lies before the directory of an APK."""
    if data[end - len(_SIGNING_BLOCK_END) : end] != _SIGNING_BLOCK_END:
        return
    (size,) = struct.unpack_from("<Q", data, end - 24)
    for pair in _parts(data[end - size : end - 24], "<Q"):
        if int.from_bytes(pair[:4], "little") in _SIGNATURE_SCHEMES:
            for signer in _parts(next(_parts(pair[4:]), b"")):
                _, certificates, *_ = _parts(next(_parts(signer)))
                yield next(_parts(certificates))


def _signers(data: bytes, package: zipfile.ZipFile) -> str:
    """Name a package's signers, each with the SHA-256 of its certificate."""
    from asn1crypto import cms, x509

    certificates = [x509.Certificate.load(one) for one in _certificates_in_the_block(data, package.start_dir)]
    for name in filter(_SIGNATURE_FILE.fullmatch, package.namelist()):
        signed = cms.ContentInfo.load(_read(package, name))["content"]
        serial = signed["signer_infos"][0]["sid"].chosen["serial_number"].native
        certificates += (one.chosen for one in signed["certificates"] if one.chosen.serial_number == serial)
    return "; ".join(dict.fromkeys(f"{one.subject.human_friendly} ({one.sha256.hex()})" for one in certificates))


def _of_apk(data: bytes, package: zipfile.ZipFile) -> Facts:
    from apkInspector.axml import get_manifest
    from lxml import etree

    written = get_manifest(io.BytesIO(_read(package, "AndroidManifest.xml")))
    root = etree.fromstring(written.encode(), etree.XMLParser(recover=True, resolve_entities=False))

    def names(*tags: str) -> tuple[str, ...]:
        return _listed(element.get(f"{_ANDROID}name") for element in root.iter(*tags))

    header = {
        "package": root.get("package"),
        "oldest Android API": next((one.get(f"{_ANDROID}minSdkVersion") for one in root.iter("uses-sdk")), ""),
        "activities": ", ".join(names("activity")),
        "services": ", ".join(names("service")),
        "receivers": ", ".join(names("receiver")),
        _SIGNER: _signers(data, package) or "none",
    }
    return {
        "header": _shown(header),
        "permissions": names("uses-permission", "uses-permission-sdk-23"),
        "version": _version(product=root.get("package"), version=root.get(f"{_ANDROID}versionName")),
    }


def _of_jar(data: bytes, package: zipfile.ZipFile) -> Facts:
    unfolded = re.sub(rb"\r?\n ", b"", _read(package, "META-INF/MANIFEST.MF"))
    manifest = BytesHeaderParser().parsebytes(unfolded)
    header: dict[str, object] = {name.lower(): manifest[name] for name in _OF_A_JAR}
    return {
        "header": _shown(header | {_SIGNER: _signers(data, package) or "none"}),
        "permissions": _listed([str(manifest["Permissions"] or "")]),
        "version": _version(
            company=manifest["Implementation-Vendor"],
            product=manifest["Implementation-Title"],
            version=manifest["Implementation-Version"],
        ),
    }


def _of_msix(package: zipfile.ZipFile) -> Facts:
    from lxml import etree

    root = etree.fromstring(_read(package, "AppxManifest.xml"), etree.XMLParser(resolve_entities=False))
    identity: dict[str, str] = next((one.attrib for one in root.iter("{*}Identity")), {})
    programs = _listed(one.get("Executable") for one in root.iter("{*}Application"))
    return {
        "header": _shown({"package": identity.get("Name"), "starts": ", ".join(programs)}),
        "permissions": _listed(one.get("Name") for one in root.iter("{*}Capability", "{*}DeviceCapability")),
        "version": _version(
            company=root.findtext(".//{*}PublisherDisplayName"),
            product=root.findtext(".//{*}DisplayName"),
            version=identity.get("Version"),
        ),
    }


def of_zip(data: bytes) -> Facts:
    """Describe a zip that is an APK, an MSIX package or a JAR."""
    found = zip.directory(data)
    names = {member.filename for member in found.members if not member.flag_bits & 1} if found else set()
    if not names & {"AndroidManifest.xml", "AppxManifest.xml", "META-INF/MANIFEST.MF"}:
        return {}
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        if "AndroidManifest.xml" in names:
            return _of_apk(data, package)
        return _of_msix(package) if "AppxManifest.xml" in names else _of_jar(data, package)


def of_msi(data: bytes) -> Facts:
    """Describe a Windows Installer package, with the custom actions that run code."""
    if installers.installer_type(data) != MSI:
        return {}
    results = installers.unpacked_by_refinery(data, MSI, nocab=True)
    tables = msgspec.json.decode(next(bytes(one.get_data()) for one in results if one.path == "MsiTables.json"))
    properties = {row["Property"]: row["Value"] for row in tables.get("Property", ())}
    actions: dict[str, object] = {
        one_line(f"custom action {row['Action']}", 100): f"{does}: {row['Source']} {row['Target']}".strip()
        for row in tables.get("CustomAction", ())[:_MAX_LISTED]
        if (does := _CUSTOM_ACTIONS.get(row["Type"] & 7))
    }
    version = _version(
        company=properties.get("Manufacturer"),
        product=properties.get("ProductName"),
        version=properties.get("ProductVersion"),
    )
    return {"build": _shown(actions), "version": version}


def of_mach_o(data: bytes) -> Facts:
    """Describe a program for macOS. One file may have code for several processors."""
    import lief

    whole = lief.MachO.parse(io.BytesIO(data))  # Its programs are freed along with it.
    programs = list(whole or ())
    first = programs[0]
    header = {
        "processors": ", ".join(one.header.cpu_type.name for one in programs),
        "type": first.header.file_type.name,
        "entry point": hex(first.entrypoint) if first.has_entrypoint else "",
        "libraries": ", ".join(library.name for library in first.libraries),
        "code signature": "present, not verified" if first.has_code_signature else "none",
    }
    return {"header": _shown(dict(header)), "imports": _listed(str(one.name) for one in first.imported_symbols)}
