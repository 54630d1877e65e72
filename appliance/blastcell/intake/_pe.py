"""What kind of Windows file this is."""

import contextlib

import pefile

from blastcell.model._intake import Identity

_WIDTHS = {0x14C: "32-bit", 0x8664: "64-bit"}
_CLR_HEADER = 14
_USUAL_ENTRIES = ("DllRegisterServer", "DllInstall", "ServiceMain")


def exports(image: pefile.PE) -> list[str]:
    """By name, or as #ORDINAL."""
    image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]])
    symbols = getattr(getattr(image, "DIRECTORY_ENTRY_EXPORT", None), "symbols", ())
    return [symbol.name.decode("ascii", "replace") if symbol.name else f"#{symbol.ordinal}" for symbol in symbols]


def identify_pe(data: bytes) -> Identity:
    try:
        image = pefile.PE(data=data, fast_load=True)
    except pefile.PEFormatError:
        return Identity("DOS program or damaged Windows program")
    width, folders = _WIDTHS.get(image.FILE_HEADER.Machine), image.OPTIONAL_HEADER.DATA_DIRECTORY
    if width is None:
        return Identity("Windows program", reason="it is not for x86")
    if len(folders) > _CLR_HEADER and folders[_CLR_HEADER].VirtualAddress:
        return Identity("Windows .NET program", reason="the Wine guest has no .NET runtime")
    if not image.FILE_HEADER.IMAGE_FILE_DLL:
        return Identity(f"Windows {width} program", "exe" if width == "64-bit" else "exe32")
    names = list[str]()
    with contextlib.suppress(Exception):  # A crafted table must not stop the run. The static facts will tell of it.
        names = exports(image)
    entry = next((name for name in _USUAL_ENTRIES if name in names), names[0] if names else "")
    return Identity(f"Windows {width} DLL", "dll" if width == "64-bit" else "dll32", entry=entry[:200])
