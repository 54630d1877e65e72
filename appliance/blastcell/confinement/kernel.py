"""The system calls for confinement that Python 3.11 does not wrap."""

import ctypes
import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from functools import cache
from typing import NoReturn

NEW_MOUNTS = 0x20000
NEW_UTS = 0x4000000
NEW_IPC = 0x8000000
NEW_PIDS = 0x20000000
NEW_NETWORK = 0x40000000
READ_ONLY = 1
NO_SUID = 2
NO_DEVICES = 4
NO_EXEC = 8
REMOUNT = 32
BIND = 4096
RECURSIVE = 16384
PRIVATE = 1 << 18
_PR_SET_PDEATHSIG = 1
_PR_SET_DUMPABLE = 4
_PR_SET_NAME = 15
_PR_SET_NO_NEW_PRIVS = 38
_SYS_PIVOT_ROOT = 155
_MNT_DETACH = 2


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> None:
    if getattr(_libc(), name)(*arguments) < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def unshare(flags: int) -> None:
    """Give this process new namespaces of these kinds."""
    _call("unshare", flags)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())


def make_cwd_the_root() -> None:
    _call("syscall", _SYS_PIVOT_ROOT, b".", b".")
    _call("umount2", b".", _MNT_DETACH)
    os.chdir("/")


def set_name(name: str) -> None:
    """Set the name that ps shows."""
    _call("prctl", _PR_SET_NAME, name.encode(), 0, 0, 0)


def become(uid: int, gid: int) -> None:
    """Give up root for good."""
    os.setgroups([])
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, uid)
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)


def die_with_parent() -> None:
    """Have this process killed when its parent ends. A later change of uid cancels that."""
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def close_all_but(*keep: int) -> None:
    """Point all other descriptors at /dev/null. Closing them would confuse inherited objects that still own them."""
    null = os.open(os.devnull, os.O_RDWR)
    for fd in map(int, os.listdir("/proc/self/fd")):
        if fd not in (null, 2, *keep) and os.path.lexists(f"/proc/self/fd/{fd}"):
            os.dup2(null, fd, inheritable=fd < 2)
    os.close(null)


def _run_and_exit(main: Callable[[], object]) -> NoReturn:
    gc.freeze()  # A full collection writes to every object, and so would copy all the pages shared with the parent.
    status = 1
    try:
        main()
        status = 0
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else 1
    except Exception:  # noqa: BLE001 - the top of a process
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


def fork(main: Callable[[], object]) -> int:
    """Run `main` in a child that then exits, and return the child's pid."""
    return os.fork() or _run_and_exit(main)


def fork_tree(main: Callable[[], object]) -> int:
    """Run `main` as the first process of a new PID namespace. When it ends, the kernel ends all that it started."""
    own = os.open("/proc/self/ns/pid", os.O_RDONLY)
    try:
        unshare(NEW_PIDS)
        try:
            return fork(main)
        finally:
            _call("setns", own, NEW_PIDS)
    finally:
        os.close(own)
