"""The tracer's records, and which system calls it records. The guest's side is guest_profiles/tracer/record.h."""

import struct
from enum import IntEnum
from functools import cache

from msgspec import Struct

from blastcell.model.guest.frames import MAX_EVENT_BYTES
from blastcell.model.linux._call_names import I386, X86_64

RECORD = struct.Struct("<HHIIIQq6Q")  # kind, call, pid, tid, uid, time, result, six arguments
FILE_FACTS = struct.Struct("<QIIHHI")  # inode, device, open flags, mode, links, created
SOCKET_FACTS = struct.Struct("<HHHHH16s")  # family, type, protocol, local port, remote port, remote address

Kind = IntEnum(
    "Kind",
    "CALL DETAIL FORK ARGV EXEC EXIT ACCESS TAMPER PIPED MEMORY COMPLAINT UNCAUGHT WAITING CUT USER_LOOKUP USER_FOUND",
)
Tag = IntEnum("Tag", "TEXT DATA PATH FILE SOCKET NONE")
Detail = IntEnum(
    "Detail", "OPEN DELETE MKDIR MKNOD SYMLINK LINK RENAME CHMOD CHOWN TRUNCATE TIMES XATTR CONNECT BIND SOCKET"
)
Access = IntEnum("Access", "READ WRITE SEND")
Quota = IntEnum("Quota", "READS CHANGES NETWORK CONTROL PROCESSES")
Special = IntEnum(
    "Special",
    "SOCKETCALL OLD_MMAP EXEC MEMFD REBOOT WRITE LOOKUP READ SPLICE LISTEN "
    "CLOCK SLEEP CLOCK_SLEEP SELECT MILLISECONDS TIMESPEC FUTEX ALARM ITIMER TIMER",
)
Wait = IntEnum("Wait", "SLEEP WAIT TIMER")

# Each class of record has its own share of the stream, so that a flood of one cannot crowd out another.
QUOTA_BYTES = {
    Quota.READS: MAX_EVENT_BYTES * 6 // 15,
    Quota.CHANGES: MAX_EVENT_BYTES * 3 // 15,
    Quota.NETWORK: MAX_EVENT_BYTES * 2 // 15,
    Quota.CONTROL: MAX_EVENT_BYTES // 15,
    Quota.PROCESSES: MAX_EVENT_BYTES * 3 // 15,
}

# What these write to descriptor 2 is recorded.
SHELLS = ("/usr/bin/dash", "/usr/bin/bash", "/usr/bin/busybox")
# Functions of the interpreters that tell of an error which nothing caught: by being called, or by returning 0.
ERROR_IF_CALLED = ("/usr/bin/perl:Perl_my_failure_exit", "/usr/bin/python3:_PyErr_Display")
ERROR_IF_ZERO = ("/usr/bin/python3:_Py_HandleSystemExit",)
# Functions that look a user up and, as root, read /etc/shadow too without being asked to.
USER_LOOKUPS = ("/usr/bin/perl:Perl_pp_gpwent",)

# The low 16 bits of two requests to ioctl, and two options of setsockopt.
FS_IOC_SETFLAGS = 0x6602
FS_IOC_FSSETXATTR = 0x5820
_SO_ATTACH_FILTER = 26
_SO_ATTACH_BPF = 50
_SHM_EXEC = 0o100000

CALLS = 1024
COMPAT = 512
_SOCKETCALLS = 992
_SOCKETCALL_NAMES = (
    "- socket bind connect listen accept getsockname getpeername socketpair send recv sendto recvfrom shutdown "
    "setsockopt"
)
_CWD = 6
_NO = 7


class Plan(Struct, frozen=True):
    """What the tracer records of one system call. The numbers are positions of arguments."""

    quota: int
    names: tuple[tuple[int, int], ...] = ()  # a string, and the folder descriptor that it is relative to
    fd: int = _NO
    data: tuple[int, int, int] = (_NO, _NO, 0)  # a buffer, the argument with its length, or a fixed length
    only: tuple[int, ...] = (_NO, 0, 0)  # an argument, a mask, and the one or two values for which it is recorded
    special: int = 0
    limit: int = _NO  # the time that it waits for

    def pack(self) -> bytes:
        (text, folder), (text2, folder2) = (*self.names, (_NO, _NO), (_NO, _NO))[:2]
        position, mask, *values = self.only
        numbers = (self.quota, self.special, text, text2, folder, folder2, self.fd, *self.data, position, self.limit)
        return struct.pack("<12B3H", *numbers, mask, values[0], values[-1])


_PATH = ((0, _CWD),)
_AT = ((1, 0),)
_PLANS = {
    "open": Plan(Quota.READS, _PATH),
    "openat": Plan(Quota.READS, _AT),
    "openat2": Plan(Quota.READS, _AT, data=(2, _NO, 8)),
    "creat unlink rmdir mkdir mknod chmod truncate truncate64 utime utimes": Plan(Quota.CHANGES, _PATH),
    "chown lchown chown32 lchown32": Plan(Quota.CHANGES, _PATH),
    "unlinkat mkdirat mknodat fchmodat fchownat futimesat": Plan(Quota.CHANGES, _AT),
    "utimensat utimensat_time64": Plan(Quota.CHANGES, _AT),
    "fchmod fchown fchown32 ftruncate ftruncate64": Plan(Quota.CHANGES, fd=0),
    "rename link": Plan(Quota.CHANGES, ((0, _CWD), (1, _CWD))),
    "renameat renameat2 linkat": Plan(Quota.CHANGES, ((1, 0), (3, 2))),
    "symlink": Plan(Quota.CHANGES, ((1, _CWD), (0, _NO))),
    "symlinkat": Plan(Quota.CHANGES, ((2, 1), (0, _NO))),
    "setxattr lsetxattr removexattr lremovexattr": Plan(Quota.CHANGES, ((0, _CWD), (1, _NO))),
    "fsetxattr fremovexattr": Plan(Quota.CHANGES, ((1, _NO),), fd=0),
    "ioctl": Plan(Quota.CHANGES, fd=0, data=(2, _NO, 4), only=(1, 0xFFFF, FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR)),
    "socket": Plan(Quota.NETWORK),
    "connect": Plan(Quota.NETWORK, fd=0, data=(1, 2, 0)),
    "bind": Plan(Quota.NETWORK, fd=0, data=(1, 2, 0), special=Special.LISTEN),
    "listen": Plan(Quota.NETWORK, fd=0, special=Special.LISTEN),
    "accept accept4": Plan(Quota.NETWORK, fd=0),
    "setsockopt": Plan(Quota.NETWORK, fd=0, only=(2, 0xFFFF, _SO_ATTACH_FILTER, _SO_ATTACH_BPF)),
    "socketcall": Plan(Quota.NETWORK, special=Special.SOCKETCALL),
    "execve": Plan(Quota.CONTROL, _PATH, special=Special.EXEC),
    "execveat": Plan(Quota.CONTROL, _AT, special=Special.EXEC),
    "close": Plan(Quota.READS, only=(0, 0xFFFF, 2)),  # of stderr
    "dup2 dup3": Plan(Quota.READS, fd=0),
    "mmap mmap2": Plan(Quota.READS, fd=4, only=(2, 4, 4)),  # PROT_EXEC
    "mprotect pkey_mprotect": Plan(Quota.READS, only=(2, 4, 4)),
    "shmat ipc": Plan(Quota.READS, only=(2, _SHM_EXEC, _SHM_EXEC)),
    "memfd_create": Plan(Quota.CONTROL, ((0, _NO),), special=Special.MEMFD),
    "prctl": Plan(Quota.CONTROL, ((1, _NO),), only=(0, 0xFFFF, 15)),  # PR_SET_NAME
    "ptrace process_vm_readv process_vm_writev kill tkill tgkill pidfd_send_signal": Plan(Quota.CONTROL),
    "rt_sigqueueinfo rt_tgsigqueueinfo pidfd_open pidfd_getfd": Plan(Quota.CONTROL),
    "syslog": Plan(Quota.CONTROL, only=(0, 0xFFFF, 4, 5)),  # the two actions that clear the kernel's log
    "setuid setgid setreuid setregid setresuid setresgid setfsuid setfsgid capset": Plan(Quota.CONTROL),
    "setuid32 setgid32 setreuid32 setregid32 setresuid32 setresgid32 setfsuid32 setfsgid32": Plan(Quota.CONTROL),
    "setsid unshare setns io_uring_setup bpf init_module kexec_load kexec_file_load": Plan(Quota.CONTROL),
    "finit_module": Plan(Quota.CONTROL, fd=0),
    "delete_module sethostname fsopen": Plan(Quota.CONTROL, ((0, _NO),)),
    "mount": Plan(Quota.CONTROL, ((1, _CWD), (0, _NO))),
    "move_mount": Plan(Quota.CONTROL, ((3, 2), (1, _NO))),
    "umount umount2 chroot pivot_root swapon swapoff": Plan(Quota.CONTROL, _PATH),
    "mount_setattr open_tree": Plan(Quota.CONTROL, _AT),
    "reboot": Plan(Quota.CONTROL, special=Special.REBOOT),
    "clock_gettime clock_gettime64": Plan(0, special=Special.CLOCK),
    "nanosleep": Plan(0, special=Special.SLEEP, limit=0),
    "clock_nanosleep clock_nanosleep_time64": Plan(0, special=Special.CLOCK_SLEEP, limit=2),
    "select _newselect pselect6 pselect6_time64": Plan(0, special=Special.SELECT, limit=4),
    "poll": Plan(0, special=Special.MILLISECONDS, limit=2),
    "epoll_wait epoll_pwait": Plan(0, special=Special.MILLISECONDS, limit=3),
    "ppoll ppoll_time64 rt_sigtimedwait rt_sigtimedwait_time64": Plan(0, special=Special.TIMESPEC, limit=2),
    "epoll_pwait2 semtimedop": Plan(0, special=Special.TIMESPEC, limit=3),
    "futex futex_time64": Plan(0, special=Special.FUTEX, limit=3),
    "alarm": Plan(0, special=Special.ALARM, limit=0),
    "setitimer": Plan(0, special=Special.ITIMER, limit=1),
    "timer_settime timerfd_settime": Plan(0, special=Special.TIMER, limit=2),
    "newfstatat fstatat64": Plan(Quota.READS, _AT, special=Special.LOOKUP),
    "stat stat64": Plan(Quota.READS, _PATH, special=Special.LOOKUP),
    "write": Plan(0, special=Special.WRITE),
    "read": Plan(0, special=Special.READ),
    "writev vmsplice sendfile sendfile64": Plan(0, fd=0, special=Special.SPLICE),
    "tee": Plan(0, fd=1, special=Special.SPLICE),
    "splice": Plan(0, fd=2, special=Special.SPLICE),
    "settimeofday stime clock_settime clock_settime64": Plan(Quota.CONTROL),
}


@cache
def call_names() -> tuple[str, ...]:
    """Return the system call names by the tracer's numbers: x86-64, then i386, then socketcall's sub-calls."""
    names = [f"call_{number % COMPAT}" for number in range(CALLS)]
    for first, table in ((0, X86_64), (COMPAT, I386), (_SOCKETCALLS, _SOCKETCALL_NAMES)):
        for number, name in enumerate(table.split(), first):
            if name != "-":
                names[number] = name
    names[_SOCKETCALLS + 18] = "accept4"
    return tuple(names)


def packed_plans() -> bytes:
    """Pack the table that tells the tracer what to record of each system call."""
    by_name = {name: plan for names, plan in _PLANS.items() for name in names.split()}
    plans = [by_name.get(name, Plan(0)) for name in call_names()]
    old_mmap = call_names().index("mmap", COMPAT)
    plans[old_mmap] = Plan(Quota.READS, fd=4, only=(2, 4, 4), special=Special.OLD_MMAP)
    return b"".join(plan.pack() for plan in plans)


def watched_programs() -> list[str]:
    """List the shells and the probed functions, each with the prefix by which the agent knows its kind."""
    by_prefix = {"s": SHELLS, "c": ERROR_IF_CALLED, "r": ERROR_IF_ZERO, "u": USER_LOOKUPS, "f": USER_LOOKUPS}
    return [prefix + program for prefix, programs in by_prefix.items() for program in programs]
