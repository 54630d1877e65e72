"""Makes an unpacked container image the root of a command.

image_root.py --prepare                            makes the places at which the guest's files are mounted
image_root.py --start                              becomes the entry point, with its user, environment and folder
image_root.py --run WHO FOLDER NAMES COMMAND...    WHO is root or user. NAMES are variables that the image leaves alone
"""

import ctypes
import json
import os
import shutil
import sys

from image_format import ROOT, SOURCE, images

NEW_MOUNTS = 0x20000
BIND = 0x1000
RECURSIVE = 0x4000
PRIVATE = 0x40000
DETACH = 2
PIVOT_ROOT = 155
OLD_ROOT = "/.guest"
SHARED = [
    "/proc",
    "/sys",
    "/dev",
    "/etc/resolv.conf",
    "/etc/hosts",
    "/etc/hostname",
    "/etc/ssl/certs/ca-certificates.crt",
]
LENT = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives"]
libc = ctypes.CDLL(None, use_errno=True)


def call(function, *arguments):
    if function(*(os.fsencode(one) if isinstance(one, str) else one for one in arguments)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def rows(path):
    if not os.path.isfile(path):
        return []
    with open(path, errors="replace") as file:
        return [line.strip().split(":") for line in file if line.count(":") >= 3]


def account(user):
    """Return the uid, the gid and the home that the image's own files give a user."""
    name, _, group = (user or "0").partition(":")
    unlisted = [name, "", name, "0", "", "/root" if name in ("0", "root") else "/"]
    row = next((row for row in rows("/etc/passwd") if name in (row[0], row[2]) and len(row) > 5), unlisted)
    gid = next((one[2] for one in rows("/etc/group") if one[0] == group), group or row[3])
    return 0 if name == "root" else int(row[2]), int(gid), row[5]


def command_of(settings):
    return (settings.get("Entrypoint") or []) + (settings.get("Cmd") or [])


def variables_of(settings):
    return dict(entry.partition("=")[::2] for entry in settings.get("Env") or ())


def prepare():
    """Make the mount points from inside the image, so that none of its links leads out of it."""
    settings = images()[0].facts.get("config") or {}
    guests_home = rows("/etc/passwd")[[row[2] for row in rows("/etc/passwd")].index("1000")][5]
    decoys = {home: os.listdir(home) for home in ("/root", guests_home)}
    sources = [*SHARED, *LENT, *(f"{home}/{name}" for home, names in decoys.items() for name in names)]
    is_a_folder = {source: os.path.isdir(source) for source in sources}
    outside = os.open(SOURCE, os.O_RDONLY)
    os.chroot(ROOT)
    for folder in (OLD_ROOT, f"{guests_home}/incoming", settings.get("WorkingDir") or "/", "/tmp"):
        os.makedirs(folder, exist_ok=True)
    os.chmod("/tmp", 0o1777)
    os.chdir(settings.get("WorkingDir") or "/")

    mounts = {path: path for path in SHARED}
    homes = {"/root": "/root", guests_home: account(settings.get("User"))[2]}
    for source, home in homes.items():
        hidden = (
            name for name in decoys[source] if name.startswith(".") and not name.startswith((".bash", ".profile"))
        )
        unused = (name for name in hidden if not os.path.lexists(f"{home}/{name}"))
        mounts = {f"{home.rstrip('/')}/{name}": f"{source}/{name}" for name in unused} | mounts
    program = (command_of(settings) or ["/"])[0]
    if program != "/" and not shutil.which(program, path=variables_of(settings).get("PATH", os.environ["PATH"])):
        mounts |= {path: path for path in LENT if not os.path.lexists(path)}
        os.close(os.open("lent", os.O_CREAT, dir_fd=outside))
    for target, source in mounts.items():
        real = os.path.realpath(target)
        os.makedirs(real if is_a_folder[source] else os.path.dirname(real), exist_ok=True)
        if not os.path.exists(real):
            os.close(os.open(real, os.O_CREAT))
    with open(os.open("prepared.json", os.O_CREAT | os.O_WRONLY, dir_fd=outside), "w") as file:
        json.dump({"settings": settings, "mounts": mounts}, file)


def enter():
    """Enter the image, and return its settings."""
    with open(f"{SOURCE}/prepared.json") as file:
        prepared = json.load(file)
    sources = {target: os.path.realpath(source) for target, source in prepared["mounts"].items()}
    call(libc.unshare, NEW_MOUNTS)
    call(libc.mount, None, "/", None, RECURSIVE | PRIVATE, None)
    call(libc.mount, ROOT, ROOT, None, BIND, None)
    call(libc.syscall, PIVOT_ROOT, ROOT, ROOT + OLD_ROOT)
    for target, source in sources.items():
        call(libc.mount, OLD_ROOT + source, target, None, BIND | RECURSIVE, None)
    call(libc.umount2, OLD_ROOT, DETACH)
    return prepared["settings"]


def run(who="user", folder="", names="", *command):
    settings = enter()
    uid, gid, home = account(settings.get("User") if who == "user" else "0")
    kept = {name: os.environ[name] for name in names.split()}
    environment = os.environ | {"HOME": home} | variables_of(settings) | kept
    program, *arguments = command or command_of(settings)
    if program == "/bin/bash" and command and not os.path.exists(program):
        program = "/bin/sh"
    os.chdir(folder or settings.get("WorkingDir") or "/")
    os.setgroups([gid])
    os.setgid(gid)
    os.setuid(uid)
    os.execve(shutil.which(program, path=environment["PATH"]) or program, [program, *arguments], environment)


try:
    {"--prepare": prepare, "--start": run, "--run": run}[sys.argv[1]](*sys.argv[2:])
except (OSError, ValueError) as error:
    sys.exit(f"Error in the image: {error}")
