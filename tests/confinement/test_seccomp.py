import ctypes
import errno
import fcntl
import os
import socket
import subprocess
import termios
import threading

import pytest

from blastcell.confinement import kernel
from blastcell.confinement.seccomp import filter_calls
from blastcell.process.isolated_call import call_in_child

IO_URING_SETUP = 425


def start_a_thread():
    thread = threading.Thread(target=os.getpid)
    thread.start()
    thread.join()


def set_up_io_uring():
    if ctypes.CDLL(None, use_errno=True).syscall(IO_URING_SETUP, 1, bytes(120)) < 0:
        raise OSError(ctypes.get_errno(), "")


ATTEMPTS = {
    "thread": start_a_thread,
    "program": lambda: subprocess.run(["/bin/true"], check=True),
    "internet socket": socket.socket,
    "netlink socket": lambda: socket.socket(socket.AF_NETLINK, socket.SOCK_RAW),
    "user namespace": lambda: kernel.unshare(0x10000000),
    "io_uring": set_up_io_uring,
    "terminal ioctl": lambda: fcntl.ioctl(os.pipe()[0], termios.TIOCGWINSZ, bytes(8)),
}


def let_through(options):
    filter_calls(**options)
    through = []
    for name, attempt in ATTEMPTS.items():
        try:
            attempt()
        except OSError as error:
            if error.errno == errno.ENOSYS:
                continue
        through.append(name)
    return through


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["thread"]),
        ({"may_run_programs": True}, ["thread", "program"]),
        ({"may_serve": True}, ["thread", "internet socket"]),
    ],
)
def test_only_what_a_job_needs_is_let_through(options, expected):
    assert call_in_child(lambda: let_through(options), list[str]) == expected
