"""The ways in which a sample can be started. docs/samples.md has the same table for people."""

from typing import Literal

from msgspec import Struct

UNPACK = "unpack"
CHORES = "/run/setup"  # where a launcher's script from guest_profiles/chores/ goes in the guest
_WINE, _WINE32 = "/usr/lib/wine/wine64", "/usr/lib/wine/wine"


# What in the trace shows that the sample's own code ran: its file was executed, or the launcher's program read it, or
# the step that installs it succeeded.
Sign = Literal["executed", "read", "installed"]


class SampleLauncher(Struct, frozen=True):
    """`argv` goes before the sample's path. `profile` is the shipped one with that program, unless all have it.

    One that names no `sign` never gives `clean`.
    """

    argv: tuple[str, ...] = ()
    profile: str | None = None
    suffix: str = ""  # that the file must have in the guest
    chore: str = ""
    caveat: str = ""  # why a quiet run of this kind proves nothing
    sign: Sign | None = None
    error_codes: tuple[int, ...] = ()  # exit codes that mean an error, and not a choice


_NOT_WINDOWS = "It ran under Wine, which is not Windows: much Windows malware fails or hides there."

LAUNCHERS = {
    "elf": SampleLauncher(sign="executed"),
    "qemu": SampleLauncher(profile="cpus", sign="executed"),
    "library": SampleLauncher(
        ("/usr/bin/python3", "-IS", f"{CHORES}/load_library.py"),
        chore="load_library.py",
        sign="read",
        error_codes=(127,),
    ),
    "module": SampleLauncher(("/usr/sbin/insmod",), caveat="What a module does inside the kernel is not traced."),
    "sh": SampleLauncher(("/bin/sh",), sign="read"),
    "bash": SampleLauncher(("/bin/bash",), sign="read"),
    "ash": SampleLauncher(("/usr/bin/busybox", "sh"), sign="read"),
    "python": SampleLauncher(("/usr/bin/python3",), sign="read"),
    "perl": SampleLauncher(("/usr/bin/perl",), sign="read"),
    "awk": SampleLauncher(("/usr/bin/awk",), sign="read", error_codes=(2,)),
    "sed": SampleLauncher(("/usr/bin/sed",), sign="read", error_codes=(1, 4)),
    "make": SampleLauncher(("/usr/bin/make",), sign="read", error_codes=(2,)),
    "php": SampleLauncher(("/usr/bin/php", "-d", "display_errors=stderr"), "runtimes", sign="read", error_codes=(255,)),
    "ruby": SampleLauncher(("/usr/bin/ruby",), "runtimes", sign="read"),
    "jar": SampleLauncher(
        ("/usr/bin/java", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-jar"), "runtimes", sign="read"
    ),
    "node": SampleLauncher(("/usr/bin/node",), "node", ".js", sign="read"),
    "node-module": SampleLauncher(("/usr/bin/node",), "node", ".mjs", sign="read"),
    "wasi": SampleLauncher(
        ("/usr/bin/node", "--no-warnings", f"{CHORES}/run_wasi.js"),
        "node",
        chore="run_wasi.js",
        sign="read",
        error_codes=(127,),
    ),
    "exe": SampleLauncher((_WINE,), "wine", ".exe", caveat=_NOT_WINDOWS),
    "exe32": SampleLauncher((_WINE32,), "wine", ".exe", caveat=_NOT_WINDOWS),
    "dll": SampleLauncher((_WINE, "C:\\windows\\system32\\rundll32.exe"), "wine", ".dll", caveat=_NOT_WINDOWS),
    "dll32": SampleLauncher((_WINE32, "C:\\windows\\syswow64\\rundll32.exe"), "wine", ".dll", caveat=_NOT_WINDOWS),
    "bat": SampleLauncher((_WINE, "C:\\windows\\system32\\cmd.exe", "/c"), "wine", ".bat", caveat=_NOT_WINDOWS),
    "pip": SampleLauncher(
        ("/usr/bin/python3", "-IS", f"{CHORES}/pip_steps.py"), "python", ".tar.gz", "pip_steps.py", sign="installed"
    ),
    "npm": SampleLauncher(("/usr/bin/node", f"{CHORES}/npm_steps.js"), "node", chore="npm_steps.js", sign="installed"),
    "deb": SampleLauncher(
        ("/usr/bin/python3", "-IS", f"{CHORES}/deb_steps.py"), chore="deb_steps.py", sign="installed"
    ),
}
PACKAGE_LAUNCHERS = ("pip", "npm", "deb")
