"""Lists the programs that a Windows installer has left, so that they are started as its user would start them."""

import contextlib
import glob
import os
import re
import select
import sys

from steps import emit

WINE32 = "/usr/lib/wine/wine"
WINE64 = "/usr/lib/wine/wine64"
DRIVE = os.path.expanduser("~/.wine/drive_c")
MAX_PROGRAMS = 2
FOR_PROGRAMS = ("Program Files", "Program Files (x86)", "users/*/AppData/Local/Programs")
FOR_SHORTCUTS = ("ProgramData/Microsoft", "users/*/AppData/Roaming/Microsoft", "users/*/Desktop")
STILL_INSTALLING = re.compile(r"\\(Downloads|Temp)\\|\\msiexec\.exe\0/i", re.IGNORECASE)
UNINSTALLER = re.compile(r"unins|uninst|remove", re.IGNORECASE)
TARGET_OF_A_SHORTCUT = re.compile(rb"C:\\[ -~\x80-\xff]{1,255}?\.exe(?=\0)", re.IGNORECASE)


def windows_processes():
    """Map the pid of each Windows process to its program and its first argument."""
    found = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/cmdline", errors="replace") as file:
            words = [word for word in file.read().split("\0") if not word.startswith("/usr/lib/wine/")]
            if words and words[0][1:3] == ":\\":
                found[int(pid)] = "\0".join(words[:2])
    return found


def wait_for_the_installer():
    """Wait for the sample, and for any program that it has unpacked to do the installing."""
    while pids := [pid for pid, command in windows_processes().items() if STILL_INSTALLING.search(command)]:
        with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pids[0]), "rb", buffering=0) as process:
            select.select([process], [], [])


def new_files(folders, suffix, since):
    for top in (top for pattern in folders for top in glob.glob(f"{DRIVE}/{pattern}")):
        for folder, _, names in os.walk(top):
            paths = (f"{folder}/{name}" for name in sorted(names) if name.lower().endswith(suffix))
            yield from (path for path in paths if os.lstat(path).st_ctime >= since and os.path.isfile(path))


def targets_of_shortcuts(since):
    for shortcut in new_files(FOR_SHORTCUTS, ".lnk", since):
        with open(shortcut, "rb") as file:
            if target := TARGET_OF_A_SHORTCUT.search(file.read(1 << 16)):
                yield target[0].decode("cp1252", "replace")


def installed_programs(since):
    """List the programs that new shortcuts lead to, or else the largest new one."""
    programs = sorted(new_files(FOR_PROGRAMS, ".exe", since), key=os.path.getsize, reverse=True)
    by_size = ["C:" + path.removeprefix(DRIVE).replace("/", "\\") for path in programs]

    def wanted(paths):
        own = (path for path in paths if not path.lower().startswith("c:\\windows\\"))
        return [path for path in dict.fromkeys(own) if not UNINSTALLER.search(path.rpartition("\\")[2])]

    return wanted(targets_of_shortcuts(since))[:MAX_PROGRAMS] or wanted(by_size)[:1]


def wine_for(program):
    """Choose Wine's loader for a program. The other one would start it as a second process."""
    with contextlib.suppress(OSError), open(DRIVE + program[2:].replace("\\", "/"), "rb") as file:
        return WINE32 if b"PE\0\0\x4c\x01" in file.read(4096) else WINE64
    return WINE64


def main(since):
    wait_for_the_installer()
    running = {command.partition("\0")[0].lower() for command in windows_processes().values()}
    for program in installed_programs(since):
        if program.lower() not in running:
            emit(phase="entry point", argv=[wine_for(program), program])


# This script was copied into the guest along with the sample.
main(os.stat(sys.argv[0]).st_ctime)
