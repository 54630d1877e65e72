"""Reading a sample's code in this process, with no guest."""

import gc

from blastcell.config.settings import Limits
from blastcell.dormant.coverage import Coverage
from blastcell.intake._identifying.identify import identify
from blastcell.model.code import ReadCode
from blastcell.source.reading import read_code

_BY_SUFFIX = {"html": "page", "ps1": "powershell", "whl": "pip"}


def read(content, name, launcher=None, **limits):
    content = content.encode() if isinstance(content, str) else content
    launcher = launcher or _BY_SUFFIX.get(name.rpartition(".")[2]) or identify(content, name)[0].launcher or ""
    try:
        return read_code(ReadCode({"digest": name}, "digest", launcher), lambda _: content, Limits(**limits))
    finally:
        gc.enable()


def dormant(content, name):
    """Return the report's entries, as if no run had shown anything."""
    coverage = Coverage(read(content, name), [], name)
    return coverage.entries(coverage.sleepers([]))


def what_matters(content, name):
    return [one.does for one in dormant(content, name) if one.matters]


def blocks(content, name):
    """Return the kinds of the gaps that reading alone gives."""
    coverage = Coverage(read(content, name), [], name)
    return {gap.kind for gap in coverage.prove(coverage.sleepers([]))[1]}
