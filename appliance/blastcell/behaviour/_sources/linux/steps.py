"""From a system call, or from what the kernel saw it act on, to a step: an action, its subject and some details."""

import errno
import os
import stat

from blastcell.behaviour._sources.linux.records import FAMILIES, Field, Fields, Record
from blastcell.model.linux.trace import FS_IOC_FSSETXATTR, Detail, Wait
from blastcell.model.steps import File, Socket, Step, absolute, endpoint, signal_name, socket_step

_O_CHANGING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
CLONE_NEWUSER = 0x10000000
_SOL_SOCKET = 1
_IPC_SHMAT = 21
_SHM_RDONLY = 0o10000
_RESTARTS = range(512, 517)
_DETAIL_ACTIONS = {
    Detail.DELETE: "delete",
    Detail.MKDIR: "mkdir",
    Detail.MKNOD: "create",
    Detail.CHOWN: "chown",
    Detail.TRUNCATE: "truncate",
}
# Calls whose subject is their first path or descriptor.
_PATH_ACTIONS = {
    "delete": "unlink unlinkat rmdir",
    "mkdir": "mkdir mkdirat",
    "create": "mknod mknodat",
    "write": "creat",
    "chown": "chown lchown fchown fchownat",
    "truncate": "truncate ftruncate",
    "times": "utime utimes futimesat utimensat",
    "exec": "execve execveat",
    "module_load": "finit_module",
    "find": "stat fstatat newfstatat",
    "unmount": "umount umount2",
    "chroot": "chroot pivot_root",
    "mount_flags": "mount_setattr",
    "mount_copy": "open_tree",
    "swap_on": "swapon",
    "swap_off": "swapoff",
}
_BARE_ACTIONS = {
    "set_clock": "settimeofday stime clock_settime",
    "kexec": "kexec_load kexec_file_load",
    "module_load": "init_module",
    "setsid": "setsid",
    "capset": "capset",
    "setns": "setns",
    "io_uring": "io_uring_setup",
    "clear_kernel_log": "syslog",
}
_BY_PATH = {call: action for action, calls in _PATH_ACTIONS.items() for call in calls.split()}
_BARE = {call: action for action, calls in _BARE_ACTIONS.items() for call in calls.split()}
_PTRACE = {0: "traceme", 1: "peek", 2: "peek", 4: "poke", 5: "poke", 13: "setregs", 16: "attach", 0x4206: "attach"}
_BPF = {0: "map_create", 5: "prog_load", 8: "prog_attach", 17: "attach", 28: "link_create"}
_REBOOT = {0x01234567: "reboot", 0x4321FEDC: "poweroff", 0xCDEF0123: "halt"}
_FILE_FLAGS = {0x10: "immutable", 0x20: "append"}
_EXTENDED_FLAGS = {0x08: "immutable", 0x10: "append"}


def result_text(result: int) -> str:
    if result >= 0 or result == -errno.EINPROGRESS:
        return "ok"
    return "EINTR" if -result in _RESTARTS else errno.errorcode.get(-result, "EUNKNOWN")


def signed(argument: int) -> int:
    return (argument + 2**31) % 2**32 - 2**31


def describe_descriptor(field: Field) -> str:
    if isinstance(field, Socket):
        return f"{field.protocol}:{endpoint(field.address, field.port)}" if field.is_internet else field.protocol
    return field.path if isinstance(field, File) else "closed"


def _named_path(fields: Fields, first: int = 0) -> str:
    if not isinstance(fields.get(first), str):
        return fields.file(first).path
    return absolute(fields.text(first), fields.file(first + 1).path)


def _open_step(file: File) -> Step:
    if file.created:
        action = "create"
    elif file.flags & os.O_TRUNC and stat.S_ISREG(file.mode):
        action = "truncate"
    else:
        action = "list" if stat.S_ISDIR(file.mode) else "open"
    access = "append" if file.flags & os.O_APPEND else "write" if file.flags & _O_CHANGING else "read"
    return Step(action, file.path, {"access": access} if action == "open" else None, file)


def _chmod_step(path: str, mode: int) -> Step:
    return Step("chmod", path, {"mode": f"{mode & 0o7777:04o}", "kind": "folder" if stat.S_ISDIR(mode) else "file"})


def _new_socket_step(family: int, kind: int, protocol: int) -> Step:
    name = {1: "stream", 2: "datagram", 3: "raw", 10: "raw"}.get(kind & 0xF, "other")
    return Step("socket", f"{FAMILIES.get(family, 'other')} {name}", {"protocol": str(signed(protocol))})


def cut_step(record: Record) -> Step:
    """Make the step for a sleep or a wait that the agent cut short."""
    seconds, kind = record.args[:2]
    if kind == Wait.SLEEP:
        return Step("sleep", str(seconds))
    return Step("wait", str(seconds), {"on": "timer" if kind == Wait.TIMER else "lock or input"})


def detail_step(record: Record) -> Step | None:
    fields = Fields(record.body)
    detail = record.args[0]
    match detail:
        case Detail.OPEN:
            return _open_step(fields.file(0))
        case Detail.RENAME | Detail.LINK:
            return Step(Detail(detail).name.lower(), fields.file(1).path, {"from": fields.file(0).path})
        case Detail.SYMLINK:
            return Step("symlink", fields.file(0).path, {"target": fields.text(1)})
        case Detail.CHMOD:
            return _chmod_step(fields.file(0).path, record.args[2] & 0xFFFF)
        case Detail.TIMES:
            return Step("times", fields.file(0).path, {"when": "chosen" if record.args[2] else "now"})
        case Detail.CONNECT | Detail.BIND:
            return socket_step(Detail(detail).name.lower(), fields.socket(0), fields.data())
        case Detail.SOCKET:
            return _new_socket_step(*record.args[2:5])
        case _ if detail in _DETAIL_ACTIONS:
            return Step(_DETAIL_ACTIONS[Detail(detail)], fields.file(0).path)
    return None


def _open_flags(name: str, args: tuple[int, ...], fields: Fields) -> int:
    if name == "openat2":
        return int.from_bytes(fields.data(), "little")
    return args[2] if name == "openat" else args[1]


def _file_call(name: str, args: tuple[int, ...], fields: Fields) -> Step | None:
    match name:
        case "open" | "openat" | "openat2":
            flags = _open_flags(name, args, fields)
            action = "write" if flags & _O_CHANGING else "list" if flags & os.O_DIRECTORY else "read"
            return Step(action, _named_path(fields))
        case "rename" | "renameat" | "renameat2" | "link" | "linkat":
            action = "link" if name.startswith("link") else "rename"
            return Step(action, _named_path(fields, 2), {"from": _named_path(fields)})
        case "symlink" | "symlinkat":
            return Step("symlink", _named_path(fields), {"target": fields.text(2)})
        case "chmod" | "fchmod" | "fchmodat":
            mode = args[2] if name == "fchmodat" else args[1]
            return _chmod_step(_named_path(fields), mode & 0o7777)
        case "setxattr" | "lsetxattr" | "removexattr" | "lremovexattr":
            return Step("xattr", _named_path(fields), {"name": fields.text(2), "call": name.lstrip("l")})
        case "fsetxattr" | "fremovexattr":
            return Step("xattr", fields.file(2).path, {"name": fields.text(0), "call": name[1:]})
        case "ioctl":
            flags = int.from_bytes(fields.data(), "little")
            known = _EXTENDED_FLAGS if args[1] & 0xFFFF == FS_IOC_FSSETXATTR else _FILE_FLAGS
            names = ",".join(word for bit, word in known.items() if flags & bit)
            return Step("attributes", fields.file(0).path, {"flags": names or "none"})
        case "mount" | "move_mount":
            return Step("mount", _named_path(fields), {"source": fields.text(2)})
        case "dup2" | "dup3":
            return Step("dup", describe_descriptor(fields.get(0)), {"fd": str(signed(args[1]))})
        case "mmap" | "mmap2" | "mprotect" | "pkey_mprotect":
            backed = name.startswith("mmap") and not args[3] & 0x20  # MAP_ANONYMOUS
            subject = fields.file(0).path if backed else "memory"
            return Step("map_exec", subject, {"writable": "yes" if args[2] & 2 else "no"})
        case _ if name in _BY_PATH:
            return Step(_BY_PATH[name], _named_path(fields))
    return None


def _socket_call(name: str, args: tuple[int, ...], fields: Fields) -> Step | None:
    sock = fields.socket(0)
    match name:
        case "socket":
            return _new_socket_step(*args[:3])
        case "setsockopt" if args[1] == _SOL_SOCKET:
            return Step("socket_filter", sock.protocol)
        case "connect" | "bind":
            return socket_step(name, sock, fields.data())
        case "listen" | "accept" | "accept4":
            return Step(name.rstrip("4"), f"{sock.protocol}:{sock.local_port}" if sock.is_internet else sock.protocol)
    return None


def _process_call(name: str, args: tuple[int, ...], fields: Fields) -> Step | None:
    first = signed(args[0])
    match name:
        case "kill" | "tkill" | "tgkill" | "rt_sigqueueinfo" | "rt_tgsigqueueinfo":
            number = signed(args[2] if name in ("tgkill", "rt_tgsigqueueinfo") else args[1])
            return Step("kill", "", {"signal": signal_name(number)}, target_pid=first)
        case "pidfd_send_signal":
            return Step("kill", "other", {"signal": signal_name(signed(args[1]))})
        case "pidfd_getfd":
            return Step("take_descriptor", "other", {"fd": str(signed(args[1]))})
        case "shmat" | "ipc" if name == "shmat" or first & 0xFFFF == _IPC_SHMAT:
            return Step("map_exec", "memory", {"writable": "no" if args[2] & _SHM_RDONLY else "yes"})
        case "fsopen":
            return Step("mount_new", fields.text(0))
        case "ptrace":
            return Step("ptrace", "", {"request": _PTRACE.get(first, "other")}, target_pid=signed(args[1]))
        case "process_vm_readv" | "process_vm_writev":
            return Step("memory_read" if name.endswith("readv") else "memory_write", "", target_pid=first)
        case "setuid" | "setreuid" | "setresuid" | "setfsuid" | "setgid" | "setregid" | "setresgid" | "setfsgid":
            effective = signed(args[1]) if name.startswith("setre") else first
            return Step(f"set{name[-3:]}", str(first if effective == -1 else effective))
        case "memfd_create" | "prctl" | "delete_module" | "sethostname":
            action = {"memfd_create": "memfd", "prctl": "set_name", "delete_module": "module_unload"}
            return Step(action.get(name, "set_hostname"), fields.text(0)[: 15 if name == "prctl" else 255])
        case "nanosleep" | "clock_nanosleep" | "select" | "_newselect" | "pselect6":  # in evidence from before CUT
            return Step("sleep", str(args[5]))
        case "unshare":
            return Step("unshare", "user" if args[0] & CLONE_NEWUSER else "other")
        case "bpf":
            return Step("bpf", _BPF.get(first, "other"))
        case "reboot":
            return Step("reboot", _REBOOT.get(args[2] & 0xFFFFFFFF, "other"))
        case _ if name in _BARE:
            return Step(_BARE[name], name)
    return None


def call_step(name: str, record: Record) -> Step | None:
    """Make a step from a system call's arguments, for a call that came with no detail record."""
    name = name.removesuffix("_time64").removesuffix("32").removesuffix("64")
    fields = Fields(record.body)
    args = record.args
    return _file_call(name, args, fields) or _socket_call(name, args, fields) or _process_call(name, args, fields)
