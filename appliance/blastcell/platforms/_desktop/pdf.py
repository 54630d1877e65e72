"""A PDF. MuPDF opens it."""

from collections.abc import Sequence
from dataclasses import dataclass

from blastcell.model.display import some_of
from blastcell.model.intake import FileInfo, Identity
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.platforms._desktop.visiting import VISIT, Visited


@dataclass(frozen=True, kw_only=True)
class _Pdf(Visited):
    def opens(self, file_info: FileInfo) -> Identity | None:
        return Identity(file_info.type, self.name) if file_info.type == "PDF document" else None

    def doubts(self, active: Sequence[str]) -> list[Gap]:
        doubt = f"MuPDF is not Acrobat, and may not have run all of this: {some_of(active)}."
        return [gaps.BEST_EFFORT.gap(doubt)] if active else []


PDF = _Pdf(name="pdf", argv=(*VISIT, "pdf"), suffix=".pdf", viewer="/usr/lib/mupdf/mupdf-x11")
