"""Whether a thread was idle when the run was ended: waiting for input, and not for time to pass."""

from blastcell.behaviour._sources.linux.records import Fields, Record
from blastcell.behaviour._sources.linux.steps import signed
from blastcell.model.linux.trace import CALLS, call_names

_TICK_SECONDS = 5  # Event loops wake this often, to no purpose.
_FOR_INPUT = {
    "accept", "accept4", "read", "readv", "recv", "recvfrom", "recvmsg", "recvmmsg",
    "pause", "rt_sigsuspend", "wait4", "waitid", "waitpid",
}  # fmt: skip
# The position of the argument that limits the wait: a number of milliseconds, or a pointer to seconds.
_MILLISECONDS = {"poll": 2, "epoll_wait": 3, "epoll_pwait": 3}
_POINTERS = {
    "ppoll": 2,
    "rt_sigtimedwait": 2,
    "epoll_pwait2": 3,
    "futex": 3,
    "select": 4,
    "_newselect": 4,
    "pselect6": 4,
}
_FIRST_POINTER = 2
_FUTEX_OPERATION = 0x7F
_FUTEX_WAIT_BITSET = 9  # Its limit is a moment, and not a length of time.


def was_idle(record: Record) -> bool:
    """Tell from a WAITING record whether a thread was waiting for input, rather than for time to pass."""
    name = call_names()[record.call % CALLS].removesuffix("_time64")
    was_in_a_call = record.result >= 0
    if not was_in_a_call:
        return False
    if name in _MILLISECONDS:
        return signed(record.args[_MILLISECONDS[name]]) <= 1000 * _TICK_SECONDS
    if name not in _POINTERS:
        return name in _FOR_INPUT
    if not record.args[_POINTERS[name]]:
        return True
    limit = Fields(record.body).data(_POINTERS[name] - _FIRST_POINTER)
    seconds = int.from_bytes(limit, "little")
    if name == "futex" and record.args[1] & _FUTEX_OPERATION == _FUTEX_WAIT_BITSET:
        seconds -= record.time // 10**9
    return bool(limit) and seconds <= _TICK_SECONDS
