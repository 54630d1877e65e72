"""A pickled model, by itself or in PyTorch's archive. Loading one runs whatever it names."""

import re

from blastcell.model.evidence import CommandNote
from blastcell.model.intake import PICKLE, Identity, Outline
from blastcell.platforms.kind import GUEST_SCRIPTS, Kind, Start

_OF_PYTORCH = re.compile(r"data\.pkl|constants\.pkl|version|byteorder|\.[\w./]+|(data|constants)/\d*|code/.*|")


class _Pickle(Kind):
    def recognise(self, outline: Outline) -> Identity | None:
        """Claim a pickle or a PyTorch archive. A zip that holds anything else is unpacked instead."""
        _, inside = outline.only_folder()
        if outline.archive_suffix == ".zip" and "data.pkl" in inside and all(map(_OF_PYTORCH.fullmatch, inside)):
            return Identity("PyTorch model", self.name)
        return Identity(PICKLE, self.name) if outline.type == PICKLE else None

    def first_command(self, start: Start) -> CommandNote:
        return CommandNote("loading", (*self.argv, start.path), start.path)


MODEL = _Pickle(
    name="pickle",
    argv=("/usr/bin/python3", "-P", f"{GUEST_SCRIPTS}/load_model.py"),
    guest_scripts=("load_model.py",),
    sign="started",
)
