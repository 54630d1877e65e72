"""The ways in which a sample can be started. docs/samples.md has the same table for people."""

from msgspec import Struct

UNPACK = "unpack"
CHORES = "/run/setup"  # where a launcher's script from guest_profiles/chores/ goes in the guest
_WINE, _WINE32 = "/usr/lib/wine/wine64", "/usr/lib/wine/wine"


class SampleLauncher(Struct, frozen=True):
    """`argv` goes before the sample's path. `profile` is the shipped one with that program, unless all have it."""

    argv: tuple[str, ...] = ()
    profile: str | None = None
    suffix: str = ""  # that the file must have in the guest
    chore: str = ""
    caveat: str = ""  # why a quiet run of this kind proves nothing


_NOT_WINDOWS = "It ran under Wine, which is not Windows: much Windows malware fails or hides there."

LAUNCHERS = {
    "elf": SampleLauncher(),
    "qemu": SampleLauncher(profile="cpus"),
    "library": SampleLauncher(("/usr/bin/python3", "-IS", f"{CHORES}/load_library.py"), chore="load_library.py"),
    "module": SampleLauncher(("/usr/sbin/insmod",), caveat="What a module does inside the kernel is not traced."),
    "sh": SampleLauncher(("/bin/sh",)),
    "bash": SampleLauncher(("/bin/bash",)),
    "ash": SampleLauncher(("/usr/bin/busybox", "sh")),
    "python": SampleLauncher(("/usr/bin/python3",)),
    "perl": SampleLauncher(("/usr/bin/perl",)),
    "php": SampleLauncher(("/usr/bin/php", "-d", "display_errors=stderr"), "runtimes"),
    "ruby": SampleLauncher(("/usr/bin/ruby",), "runtimes"),
    "jar": SampleLauncher(("/usr/bin/java", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-jar"), "runtimes"),
    "node": SampleLauncher(("/usr/bin/node",), "node", ".js"),
    "node-module": SampleLauncher(("/usr/bin/node",), "node", ".mjs"),
    "wasi": SampleLauncher(("/usr/bin/node", "--no-warnings", f"{CHORES}/run_wasi.js"), "node", chore="run_wasi.js"),
    "exe": SampleLauncher((_WINE,), "wine", ".exe", caveat=_NOT_WINDOWS),
    "exe32": SampleLauncher((_WINE32,), "wine", ".exe", caveat=_NOT_WINDOWS),
    "dll": SampleLauncher((_WINE, "C:\\windows\\system32\\rundll32.exe"), "wine", ".dll", caveat=_NOT_WINDOWS),
    "dll32": SampleLauncher((_WINE32, "C:\\windows\\syswow64\\rundll32.exe"), "wine", ".dll", caveat=_NOT_WINDOWS),
    "bat": SampleLauncher((_WINE, "C:\\windows\\system32\\cmd.exe", "/c"), "wine", ".bat", caveat=_NOT_WINDOWS),
    "pip": SampleLauncher(("/usr/bin/python3", "-IS", f"{CHORES}/pip_steps.py"), "python", ".tar.gz", "pip_steps.py"),
    "npm": SampleLauncher(("/usr/bin/node", f"{CHORES}/npm_steps.js"), "node", chore="npm_steps.js"),
    "deb": SampleLauncher(("/usr/bin/python3", "-IS", f"{CHORES}/deb_steps.py"), chore="deb_steps.py"),
}
PACKAGE_LAUNCHERS = ("pip", "npm", "deb")
