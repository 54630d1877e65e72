"""A text, a sheet or a presentation. LibreOffice opens it, with macros on."""

from collections.abc import Sequence
from dataclasses import dataclass

from blastcell.model.display import some_of
from blastcell.model.intake import FileInfo, Identity
from blastcell.model.results import gaps
from blastcell.model.results.report import Gap
from blastcell.platforms._desktop.visiting import VISIT, Visited

_PROGRAM = "/usr/lib/libreoffice/program/soffice.bin"


@dataclass(frozen=True, kw_only=True)
class _Document(Visited):
    def opens(self, file_info: FileInfo) -> Identity | None:
        return Identity(file_info.type, self.name) if file_info.type in ("Office document", "RTF document") else None

    def doubts(self, active: Sequence[str]) -> list[Gap]:
        doubt = f"LibreOffice is not Microsoft Office, and may not have run all of this: {some_of(active)}."
        return [gaps.BEST_EFFORT.gap(doubt)] if active else []


DOCUMENT = _Document(name="document", argv=(*VISIT, "document"), viewer=_PROGRAM)
