"""A narrowed root: system files, Python, and the folders that one role needs. Nothing else exists inside it."""

import os
import shutil
import site
import stat
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from blastcell.config.packages import PACKAGES, package_folder
from blastcell.config.userland import system_path
from blastcell.confinement import kernel

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/alternatives")
_TIME_ZONE = Path("/etc/localtime")
_DEVICES = {"null": (1, 3), "zero": (1, 5), "random": (1, 8), "urandom": (1, 9), "net/tun": (10, 200), "kvm": (10, 232)}
_NEW_ROOT = "/tmp"  # Any folder will do: the mount is private, and what it hides is already open.


class Share(Struct, frozen=True):
    """A file or folder of the host that is shown inside a jail, at `target`."""

    source: Path
    target: Path
    writable: bool = False
    untrusted: bool = False  # A service account can write where it lies, and may have made it a link.


def name_lookup_files() -> list[Share]:
    """List the files that a role needs in order to look up hosts and to check their certificates."""
    paths = map(Path, ("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf", "/etc/ssl/certs"))
    return [Share(path, path) for path in paths if path.exists()]


def _python_folders() -> list[Path]:
    """List the folders of Python and of Blastcell. Each is shared itself, since its parent may be unreadable."""
    packages = map(package_folder, PACKAGES)
    installed = [sys.prefix, sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()]
    kept = [Path(path) for path in _SYSTEM]
    for path in sorted({*packages, *map(Path, installed)}):
        if path.is_dir() and not any(path.is_relative_to(outer) for outer in kept):
            kept.append(path)
    return kept[len(_SYSTEM) :]


def _show(source_fd: int, share: Share) -> None:
    source = f"/proc/self/fd/{source_fd}"
    target = Path(_NEW_ROOT + str(share.target))
    mode = os.fstat(source_fd).st_mode
    target.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISDIR(mode) and not (share.writable or share.untrusted or mode & stat.S_IROTH):
        # A checkout made under a strict umask. Only copying makes it readable.
        shutil.copytree(source, target, copy_function=shutil.copyfile)
        for folder, _, _ in os.walk(target):
            os.chmod(folder, 0o755)
        return
    if stat.S_ISDIR(mode):
        target.mkdir(exist_ok=True)
    else:
        target.touch()
    kernel.mount(source, str(target), flags=kernel.BIND)
    limits = kernel.NO_SUID | kernel.NO_DEVICES | (kernel.NO_EXEC if share.writable else kernel.READ_ONLY)
    kernel.mount("", str(target), flags=kernel.REMOUNT | kernel.BIND | limits)


def enter_jail(
    uid: int,
    gid: int,
    shares: Sequence[Share] = (),
    scratch_mib: Mapping[Path, int] | None = None,
    devices: Sequence[str] = (),
) -> None:
    """Replace this process's root. Scratch folders live in memory, are capped, and belong to `uid`, as do `devices`."""
    kernel.unshare(kernel.NEW_MOUNTS)
    kernel.mount("", "/", flags=kernel.RECURSIVE | kernel.PRIVATE)
    os.umask(0o022)
    system = [Share(system_path(path), Path(path)) for path in _SYSTEM]
    as_they_are = [Share(path, path) for path in (_TIME_ZONE, *_python_folders())]
    shown = [*(share for share in (*system, *as_they_are) if share.source.exists()), *shares]
    opened = [(os.open(share.source, os.O_PATH), share) for share in shown]
    if any(share.untrusted and os.readlink(f"/proc/self/fd/{fd}") != str(share.source) for fd, share in opened):
        raise PermissionError("A folder of the store is a link.")
    kernel.mount("tmpfs", _NEW_ROOT, "tmpfs", kernel.NO_SUID, "size=64m,mode=755")
    os.chdir(_NEW_ROOT)
    for folder, size in (scratch_mib or {}).items():
        os.makedirs(f".{folder}")
        options = f"size={size}m,mode=700,uid={uid},gid={gid}"
        kernel.mount("tmpfs", f".{folder}", "tmpfs", kernel.NO_SUID | kernel.NO_DEVICES | kernel.NO_EXEC, options)
    for fd, share in opened:
        _show(fd, share)
        os.close(fd)
    os.makedirs("dev/net")
    for name in ("null", "zero", "random", "urandom", *devices):
        os.mknod(f"dev/{name}", stat.S_IFCHR, os.makedev(*_DEVICES[name]))
        os.chmod(f"dev/{name}", 0o600 if name in devices else 0o666)
        os.chown(f"dev/{name}", uid, gid)
    Path("etc/passwd").write_text(f"root:x:0:0::/:/bin/false\nblastcell:x:{uid}:{gid}::/tmp:/bin/false\n")
    Path("etc/group").write_text(f"root:x:0:\nblastcell:x:{gid}:\n")
    for kind, folder_name, options in (("proc", "proc", "hidepid=2"), ("sysfs", "sys", "")):
        os.mkdir(folder_name)
        kernel.mount(kind, folder_name, kind, kernel.NO_SUID | kernel.NO_DEVICES | kernel.NO_EXEC, options)
    kernel.make_cwd_the_root()
