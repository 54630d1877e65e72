"""A shared library. It is loaded, and each function named as an argument is called."""

from blastcell.model.intake import Identity, Outline
from blastcell.model.job import Options
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.platforms.kind import GUEST_SCRIPTS, Kind


class _Library(Kind):
    def recognise(self, outline: Outline) -> Identity | None:
        binary = outline.binary_of("ELF", "library")
        if binary is None:
            return None
        if binary.cpu == "x86-64":
            return Identity(outline.type, self.name)
        return Identity(outline.type, reason="only libraries for x86-64 can be loaded")

    def gaps(self, options: Options) -> list[Gap]:
        return [] if options.args else [gaps.NOT_CALLED.gap()]


LIBRARY = _Library(
    name="library",
    argv=("/usr/bin/python3", "-IS", f"{GUEST_SCRIPTS}/load_library.py"),
    guest_scripts=("load_library.py",),
    sign="read",
    error_codes=(127,),
)
