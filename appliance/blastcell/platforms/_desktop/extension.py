"""A browser extension, as a .crx or a zip. The running Chromium loads it."""

import posixpath
import re
from dataclasses import dataclass

from blastcell.model.evidence import CommandNote
from blastcell.model.intake import CRX, Identity, Outline
from blastcell.platforms._desktop.visiting import VISIT, Visited
from blastcell.platforms.kind import GUEST_SCRIPTS, Start

# A zip that holds one of these is unpacked, whatever else it says of itself.
_FOR_A_DESKTOP = re.compile(
    r"(?i)\.(exe|dll|scr|com|lnk|url|msi|hta|vb[se]|wsf|jse|bat|cmd|ps1|sh|py|jar|iso|zip|rar|7z|pdf|one|rtf|(doc|xls|ppt).?)$"
)


def _folder(start: Start) -> str:
    return f"{posixpath.dirname(start.path)}/unpacked"


@dataclass(frozen=True, kw_only=True)
class _Extension(Visited):
    def recognise(self, outline: Outline) -> Identity | None:
        is_only_for_a_browser = outline.is_a_plain_archive and not any(map(_FOR_A_DESKTOP.search, outline.names))
        is_zipped = is_only_for_a_browser and '"manifest_version"' in outline.text
        is_a_bundle_for_mcp = '"server"' in outline.text and '"mcp_config"' in outline.text
        return Identity(CRX, self.name) if outline.type == CRX or (is_zipped and not is_a_bundle_for_mcp) else None

    def first_command(self, start: Start) -> CommandNote:
        argv = (*self.argv, "--unpack", start.path, _folder(start))
        return CommandNote("install", argv, start.path, role="tool", check="succeeds")

    def later_commands(self, start: Start) -> tuple[CommandNote, ...]:
        return (CommandNote("sample", (*self.argv, _folder(start)), role="visit"),)


EXTENSION = _Extension(
    name="extension",
    argv=(*VISIT[:2], f"{GUEST_SCRIPTS}/extension_visit.py"),
    guest_scripts=("extension_visit.py",),
    is_an_archive=True,
    else_unpacked=True,
)
