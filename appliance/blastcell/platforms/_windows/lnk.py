"""A Windows shortcut. Intake reads where it points, since Wine finds few of the targets that Windows does."""

import re
from dataclasses import dataclass

from blastcell.model.intake import FileInfo, Identity
from blastcell.platforms._windows.wine import SYSTEM32, WINE64, UnderWine
from blastcell.platforms.kind import Start

_INTO_WINDOWS = re.compile(r"(?i)^(?:(?:\.{1,2}\\)+|[a-z]:\\|my computer\\c:\\)windows\\")


@dataclass(frozen=True, kw_only=True)
class _Lnk(UnderWine):
    def opens(self, file_info: FileInfo) -> Identity | None:
        if not file_info.shortcut:
            return None
        target, arguments = file_info.shortcut
        target = _INTO_WINDOWS.sub(lambda _: "C:\\windows\\", target)
        return Identity(file_info.type, self.name, flags=(target, arguments))

    def operands(self, path: str, start: Start) -> tuple[str, ...]:
        return (*(start.identity.flags or (path, "")), path)


LNK = _Lnk(name="lnk", argv=(WINE64, f"{SYSTEM32}\\hosts\\open.exe", "wait"), suffix=".lnk")
