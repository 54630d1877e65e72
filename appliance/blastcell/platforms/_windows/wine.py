"""What the kinds that run under Wine share, and which of a process's steps are Wine's own."""

import ntpath
import re
from dataclasses import dataclass

from blastcell.config.profiles import USER_ID, WINE, Profile
from blastcell.model.evidence import PHASE_PLANNER, CommandNote
from blastcell.model.intake import Identity
from blastcell.model.job import Options
from blastcell.model.steps import NETWORK_ACTIONS, Actor, Step
from blastcell.platforms.kind import GUEST_SCRIPTS, Kind, Start
from blastcell.platforms.runner import Runner
from blastcell.platforms.wine_paths import windows_path

WINE64 = "/usr/lib/wine/wine64"
WINE32 = "/usr/lib/wine/wine"
CAVEAT = "It ran under Wine, which is not Windows: much Windows malware fails or hides there."
ENVIRONMENT = {"DISPLAY": ":0", "WINEDEBUG": "-all,err+module", "WINEDLLOVERRIDES": "mscoree=n;mshtml,winedbg.exe="}
SYSTEM32 = "C:\\windows\\system32"

_CHANGES = {"create", "write", "truncate", "delete", "rename", "link", "symlink", "mkdir"}
_ALWAYS_THE_PROGRAMS = {*NETWORK_ACTIONS, "sleep", "exit", "tamper"}
_OWN_FILES = re.compile(
    r"/(usr|proc|sys|dev|run|var/cache|tmp/\.wine-\d+|tmp/wine-\w+)(/|$)|/memfd:|/SYSV\w{8}$|$"
    r"|/home/[^/]+/\.(cache|config|local/share|fonts|fontconfig|wine)(/|$)"
)
_OWN_READS = re.compile(r"C:\\windows\\|/etc/(fonts|localtime)", re.IGNORECASE)
# What Wine's own libraries note down in every process that uses them.
_OWN_KEYS = re.compile(
    r"HK(CU|LM)\\(Software\\(Wow6432Node\\)?Wine|Keyboard Layout|Control Panel\\International"
    r"|Hardware|Volatile Environment"
    r"|System\\CurrentControlSet\\Hardware Profiles\\Current\\System\\CurrentControlSet\\Control\\Video"
    r"|System\\CurrentControlSet\\(Enum|Control\\(TimeZoneInformation|Video|Class|DeviceClasses|Nls))"
    r"|Software\\Microsoft\\Windows\\CurrentVersion\\(Explorer\\Shell Folders|Internet Settings\\(Connections|5\.0)))"
    r"(\\|$)",
    re.IGNORECASE,
)
_OWN_CACHE = re.compile(r"\\Windows\\(INetCookies|INetCache\\Content\.IE5|History[^:]*)(\\index\.dat|\\\w{8})?$")
_SCRIPT_HOST = "\\hosts\\cscript.exe"
# It registers its own types at each start. For a script that fetches, it fills a cache and the store of certificates.
_OF_THE_SCRIPT_HOST = re.compile(
    r"\\Classes\\(Wow6432Node\\)?(Interface\\|Typelib\\\{60254CA0-953B-11CF-8C96-00AA00B8708C\})|\\INetCache\\"
    r"|\\SystemCertificates\b|^\?\\(CRLs|CTLs|Certificates)|\\Internet Settings(\\ProxyEnable)?$",
    re.IGNORECASE,
)
_HELPERS = re.compile(
    r"C:\\windows\\(system32\\|syswow64\\)?(conhost\.exe|explorer\.exe /desktop"
    r"|(winedevice|winemenubuilder|rpcss|plugplay)\.exe)",
    re.IGNORECASE,
)
_SYSTEM_PROGRAM = re.compile(
    r"(attrib|bcdedit|bitsadmin|certutil|chcp|cmd|conhost|control|cscript|curl|expand|explorer|find|findstr|hh"
    r"|hostname|icacls|ipconfig|mshta|msiexec|net|netsh|netstat|notepad|ping|powershell|reg|regedit|regsvr32"
    r"|robocopy|rundll32|sc|schtasks|setx|shutdown|start|svchost|systeminfo|taskkill|tasklist|timeout|vssadmin"
    r"|wevtutil|where|whoami|wmic|wscript|xcopy)\.exe",
    re.IGNORECASE,
)


def _program_named(name: str, folder: str) -> str:
    """Return the path of a program. Wine passes on its name as it was typed, and Windows' own are found by PATH."""
    path = windows_path(name)
    if path.startswith(("/", "\\")) or path[1:2] == ":":
        return path
    file = path if ntpath.splitext(path)[1] else f"{path}.exe"
    base = SYSTEM32 if _SYSTEM_PROGRAM.fullmatch(file) else windows_path(folder)
    return f"{base}/{file}" if base.startswith("/") else ntpath.normpath(ntpath.join(base, file))


class Wine(Runner):
    path = re.compile(r"/usr/lib/wine/wine(64)?(-preloader)?")
    is_another_system = True

    def carried(self, argv: tuple[str, ...], named: str, folder: str) -> tuple[str, tuple[str, ...]] | None:
        return (_program_named(argv[1], folder), argv[1:]) if len(argv) > 1 else None

    def hands_over_to_itself(self, before: tuple[str, ...], argv: tuple[str, ...]) -> bool:
        return len(argv) > 1 and argv[1:2] == before[:1]

    def is_helper(self, argv: tuple[str, ...]) -> bool:
        return bool(_HELPERS.match(" ".join(argv[:2])))

    def path_seen(self, path: str) -> str:
        return windows_path(path)

    def as_meant(self, step: Step) -> Step | None:
        if step.action not in ("read", "write"):
            return step
        if step.file is None:  # Wine peeks at every file that it is handed. Its log tells what was really read.
            return None
        path = windows_path(step.subject)
        return Step("write", path, None, step.file._replace(path=path))

    def owns(self, actor: Actor, step: Step) -> bool:
        subject = step.subject
        if actor.hidden:
            return True
        if actor.path.endswith(_SCRIPT_HOST) and (step.action == "sleep" or _OF_THE_SCRIPT_HOST.search(subject)):
            return True  # A script's own sleeps never reach it.
        if _OWN_CACHE.search(subject):
            return True
        if step.action == "read":
            is_the_program = subject.lower() == actor.path.lower()
            return is_the_program or bool(_OWN_FILES.match(subject) or _OWN_READS.match(subject))
        if step.action in _CHANGES:
            return bool(_OWN_FILES.match(subject))
        if step.action.startswith("reg_"):
            return bool(_OWN_KEYS.match(subject))
        if step.action == "mutex":
            return "wine" in subject.lower()
        return step.action not in _ALWAYS_THE_PROGRAMS or subject.startswith(("unix", "netlink"))


_RUNNER = Wine()


@dataclass(frozen=True, kw_only=True)
class UnderWine(Kind):
    """A sample that lies in the Downloads folder of Wine's drive C."""

    profile: str | None = WINE
    runner: Runner | None = _RUNNER
    caveat: str = CAVEAT
    cannot_load: str = "err:module:"

    def folder(self, profile: Profile) -> str:
        return f"/home/{profile.user}/.wine/drive_c/users/{profile.user}/Downloads"

    def uid(self, options: Options) -> int:
        """Run as the ordinary user, who owns Wine's drive. Windows programs still see an administrator."""
        return USER_ID

    def file_name(self, name: str, identity: Identity) -> str:
        return name if name.lower().endswith(self.suffix) else name + self.suffix

    def operands(self, path: str, start: Start) -> tuple[str, ...]:
        """Return the arguments that follow `argv`. `path` is the sample's Windows path."""
        return (path, *start.args)

    def first_command(self, start: Start) -> CommandNote:
        operands = self.operands(windows_path(start.path), start)
        return CommandNote("sample", (*start.env, *self.argv, *operands), start.path)


@dataclass(frozen=True, kw_only=True)
class MayInstall(UnderWine):
    """A sample that may be an installer. What it has installed is started after it."""

    guest_scripts: tuple[str, ...] = ("steps.py", "installed_steps.py")

    def later_commands(self, start: Start) -> tuple[CommandNote, ...]:
        planner = ("/usr/bin/python3", "-BESs", f"{GUEST_SCRIPTS}/installed_steps.py")
        return (CommandNote("listing", planner, role=PHASE_PLANNER, check="nothing"),)
