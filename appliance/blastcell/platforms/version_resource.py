"""Reading the version resource of a Windows program. Only a confined child may call this."""

import pefile

from blastcell.model.display import one_line, to_text
from blastcell.model.results.programs import VersionResource

_FIELDS = {
    "company": b"CompanyName",
    "product": b"ProductName",
    "original_name": b"OriginalFilename",
    "version": b"FileVersion",
    "description": b"FileDescription",
}
_MAX_VALUE = 200


def version_resource(image: pefile.PE) -> VersionResource:
    """Return what a program says of itself. Of several languages, the first that has a field gives it."""
    image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_RESOURCE"]])
    blocks = (block for resource in getattr(image, "FileInfo", ()) for block in resource)
    tables = [table.entries for block in blocks for table in getattr(block, "StringTable", ())]
    values = {field: next((table[key] for table in tables if table.get(key)), b"") for field, key in _FIELDS.items()}
    return VersionResource(**{field: one_line(to_text(value).strip(), _MAX_VALUE) for field, value in values.items()})
