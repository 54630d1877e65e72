"""Identifying a Windows program or library."""

import contextlib

import pefile

from blastcell.model.intake import Binary, Outline

_CPUS = {0x14C: "i386", 0x8664: "x86-64"}
_WIDTHS = {"i386": "32-bit", "x86-64": "64-bit"}
_CLR_HEADER = 14


def exports(image: pefile.PE) -> list[str]:
    """List a program's exports, by name or as #ORDINAL."""
    image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]])
    symbols = getattr(getattr(image, "DIRECTORY_ENTRY_EXPORT", None), "symbols", ())
    return [symbol.name.decode("ascii", "replace") if symbol.name else f"#{symbol.ordinal}" for symbol in symbols]


def outline_pe(data: bytes) -> Outline:
    try:
        image = pefile.PE(data=data, fast_load=True)
    except pefile.PEFormatError:
        return Outline("DOS program or damaged Windows program")
    cpu = _CPUS.get(image.FILE_HEADER.Machine)
    if cpu is None:
        return Outline("Windows program", Binary("PE", "program", "another"))
    folders = image.OPTIONAL_HEADER.DATA_DIRECTORY
    if len(folders) > _CLR_HEADER and folders[_CLR_HEADER].VirtualAddress:
        return Outline("Windows .NET program", Binary("PE", ".NET", cpu))
    if not image.FILE_HEADER.IMAGE_FILE_DLL:
        return Outline(f"Windows {_WIDTHS[cpu]} program", Binary("PE", "program", cpu))
    names = list[str]()
    with contextlib.suppress(Exception):  # A crafted table must not stop the run. The static facts will tell of it.
        names = exports(image)
    return Outline(f"Windows {_WIDTHS[cpu]} DLL", Binary("PE", "library", cpu, tuple(names)))
