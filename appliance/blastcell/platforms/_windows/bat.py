"""A batch file."""

from blastcell.platforms._windows.wine import WINE64, UnderWine
from blastcell.platforms.kind import Language

BAT = UnderWine(
    name="bat",
    language=Language(
        type="batch file",
        suffixes="bat|cmd",
        signs=r"(?i:@echo o(ff|n)|@?rem |setlocal|goto :?\w+$|reg(\.exe)? (add|delete) "
        r"|schtasks|vssadmin|wmic |bcdedit|set (/[ap] )?\"?\w+="
        r"|(powershell|certutil|bitsadmin|mshta|rundll32)(\.exe)? "
        r"|[^\n]{0,200}(%(temp|tmp|appdata|userprofile|comspec|windir|systemroot)%|%~dp0)"
        r"|start (/[a-z]+ |\S+\.exe\b)"
        r"|cmd(\.exe)? /[ck]|if (not )?exist |(copy|del|start|move|echo) [^\n]{0,200}(%[a-z]{2,}%|\b[c-e]:\\))",
        is_for_windows=True,
    ),
    argv=(WINE64, "C:\\windows\\system32\\cmd.exe", "/c"),
    suffix=".bat",
)
