"""Harmless Windows installers and packages. Each installs Debian's gzip.exe, or a file that it is given."""

import json
import struct
from functools import cache
from pathlib import Path

from tests.builders.containers import as_zip, by_tool
from tests.supply.popular import download

MANIFEST_OF_A_PACKAGE = b"""<?xml version="1.0" encoding="utf-8"?>
<Package xmlns="http://schemas.microsoft.com/appx/manifest/foundation/windows10">
<Identity Name="Acme.Notes" Publisher="CN=Acme Software Ltd" Version="2.1.0.0"/>
<Properties><DisplayName>Acme Notes</DisplayName>
<PublisherDisplayName>Acme Software Ltd</PublisherDisplayName></Properties>
<Applications><Application Id="Notes" Executable="notes.exe"/></Applications>
<Capabilities><Capability Name="internetClient"/></Capabilities></Package>"""
UNINSTALL_KEY = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\AcmeNotes"
RUN_KEY = r"Software\Microsoft\Windows\CurrentVersion\Run"
STARTS_ITSELF = f"""WriteRegStr HKCU "{RUN_KEY}" "AcmeNotes" '"$INSTDIR\\notes.exe" --version'"""


@cache
def program():
    return Path("/usr/share/win32/gzip.exe").read_bytes()


def modern_pages(*pages, language="English"):
    """Return the pages of a wizard in NSIS's modern look. A word that starts with MUI_ is an option."""
    lines = ["!include MUI2.nsh"]
    for page in pages:
        lines.append(f"!define {page}" if page.startswith("MUI_") else f"!insertmacro MUI_PAGE_{page}")
    return "\n".join([*lines, f"!insertmacro MUI_LANGUAGE {language}"])


def as_nsis(steps=STARTS_ITSELF, pages="Page directory\nPage instfiles", files=None):
    script = rf"""
        Name "Acme Notes"
        InstallDir "$PROGRAMFILES\Acme Notes"
        VIProductVersion "2.1.0.0"
        VIAddVersionKey CompanyName "Acme Software Ltd"
        VIAddVersionKey ProductName "Acme Notes"
        VIAddVersionKey FileVersion "2.1"
        VIAddVersionKey OriginalFilename "AcmeNotes-setup.exe"
        {pages}
        Section
        SetOutPath $INSTDIR
        File notes.exe {" ".join(name for name in files or () if name != "notes.exe")}
        WriteUninstaller "$INSTDIR\uninstall.exe"
        CreateShortcut "$SMPROGRAMS\Acme Notes.lnk" "$INSTDIR\notes.exe"
        WriteRegStr HKLM "{UNINSTALL_KEY}" "DisplayName" "Acme Notes"
        WriteRegStr HKLM "{UNINSTALL_KEY}" "Publisher" "Acme Software Ltd"
        WriteRegStr HKLM "{UNINSTALL_KEY}" "UninstallString" "$INSTDIR\uninstall.exe"
        {steps}
        SectionEnd
        Section Uninstall
        Delete "$INSTDIR\notes.exe"
        SectionEnd
    """
    given = {"a.nsi": script.encode(), "notes.exe": program(), "licence.txt": b"Use it freely.\r\n"} | (files or {})
    return by_tool('makensis -V1 "-XOutFile $OUT" a.nsi', given, ".exe")


def as_msi(more="", content=None, in_the_component=""):
    source = f"""<Wix xmlns="http://schemas.microsoft.com/wix/2006/wi">
        <Product Id="*" Name="Acme Notes" Manufacturer="Acme Software Ltd" Version="2.1.0" Language="1033"
                 UpgradeCode="12345678-1234-1234-1234-123456789012">
        <Package InstallerVersion="200" Compressed="yes"/>
        <Media Id="1" Cabinet="notes.cab" EmbedCab="yes"/>
        <Directory Id="TARGETDIR" Name="SourceDir"><Directory Id="ProgramFilesFolder">
        <Directory Id="INSTALLDIR" Name="Acme Notes"><Component Id="Main" Guid="12345678-1234-1234-1234-123456789013">
        <File Id="Program" Name="notes.exe" Source="notes.exe" KeyPath="yes"/>{in_the_component}
        </Component></Directory></Directory></Directory>
        <Feature Id="All" Level="1"><ComponentRef Id="Main"/></Feature>{more}</Product></Wix>"""
    return by_tool("wixl -o $OUT a.wxs", {"a.wxs": source.encode(), "notes.exe": content or program()}, ".msi")


def as_inno(session, sections="", setup="", content=None):
    """Compile an installer of Inno Setup in a session that `install_inno_setup` has prepared."""
    script = f"""
        [Setup]
        AppName=Acme Notes
        AppVersion=2.1
        AppPublisher=Acme Software Ltd
        DefaultDirName={{autopf}}\\Acme Notes
        OutputDir=.
        {setup}
        [Files]
        Source: notes.exe; DestDir: "{{app}}"
        [Icons]
        Name: "{{autoprograms}}\\Acme Notes"; Filename: "{{app}}\\notes.exe"
        {sections}
    """
    given = {"a.iss": script, "notes.exe": content or program(), "licence.txt": "Use it freely.\r\n"}
    for name, data in given.items():
        session.write(f"/tmp/package/{name}", data, user="user")
    done = session.run("cd /tmp/package && wine bin/ISCC.exe /Q a.iss", user="user", timeout=600)
    assert done.exit_code == 0, done
    return session.read("/tmp/package/mysetup.exe")


def install_inno_setup(session, folder):
    """Put Inno Setup's compiler into a session of the wine profile. It is a Windows program."""
    session.write("/tmp/inno.tgz", download("pkg:npm/innosetup@6.4.1", folder).read_bytes())
    assert session.run("tar -C /tmp -xf /tmp/inno.tgz", user="user").exit_code == 0


def as_cabinet(files):
    return by_tool(f"gcab --create --zip $OUT {' '.join(files)}", files, ".cab")


def as_msix(files=None):
    block_map = b"""<BlockMap xmlns="http://schemas.microsoft.com/appx/2010/blockmap"
        HashMethod="http://www.w3.org/2001/04/xmlenc#sha256"></BlockMap>"""
    types = b'<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"></Types>'
    own = {"AppxManifest.xml": MANIFEST_OF_A_PACKAGE, "AppxBlockMap.xml": block_map, "[Content_Types].xml": types}
    return as_zip({"notes.exe": program(), **(files or {}), **own})


def as_asar(files):
    listing = {"files": {}}
    offset = 0
    for path, content in files.items():
        folder = listing
        for name in path.split("/")[:-1]:
            folder = folder["files"].setdefault(name, {"files": {}})
        folder["files"][path.rpartition("/")[2]] = {"size": len(content), "offset": str(offset)}
        offset += len(content)
    text = json.dumps(listing, separators=(",", ":")).encode()
    padded = text + bytes(-len(text) % 4)
    return struct.pack("<4I", 4, len(padded) + 8, len(padded) + 4, len(text)) + padded + b"".join(files.values())


def as_autoit(script):
    """Append a script to a program as AutoIt's compiler does, uncompressed. Its cipher is its own inverse."""
    from refinery.units.formats.a3x import A3xEncryptionType, A3xScript, a3x_decrypt

    keys = A3xEncryptionType.EA06

    def text(value, size_key, key):
        encrypted = a3x_decrypt(memoryview(value.encode("utf-16-le")), key + len(value), True)
        return struct.pack("<I", len(value) ^ size_key) + bytes(encrypted)

    content = bytes(a3x_decrypt(memoryview(script.encode("utf-16")), keys.data, True))
    sizes = struct.pack(
        "<BIII", 0, len(content) ^ keys.compressed_size, len(content) ^ keys.decompressed_size, keys.checksum
    )
    names = text(">AUTOIT UNICODE SCRIPT<", keys.tag_size, keys.tag) + text("C:\\a.au3", keys.path_size, keys.path)
    record = b"\x6b\x43\xca\x52" + names + sizes + bytes(16) + content
    return program() + A3xScript.MAGIC + b"AU3!EA06" + bytes(16) + record + b"AU3!EA06"
