"""The agent protocol's frames. The guest's side is guest_profiles/agent/agent.h."""

import struct
from enum import IntEnum, IntFlag

from msgspec import Struct

PROTOCOL = 1
MAX_PAYLOAD = 1 << 20

HEADER = struct.Struct("<IIII")  # type, stream, sequence, length
NUMBER = struct.Struct("<i")
HEARTBEAT = struct.Struct("<QQQQq")  # clock, pulse, lost events, missed files, live threads
FILE_BEGIN = struct.Struct("<QQII")  # inode, size, device, unused


class FrameType(IntEnum):
    """Up to 31 they go to the agent. The rest come from it, or are the host's notes in a trace."""

    HELLO = 1
    CONFIGURE = 2
    BEGIN = 3
    PUT = 4
    PUT_DATA = 5
    PUT_END = 6
    RUN = 7
    STDIN = 8
    SIGNAL = 9
    FINISH = 10
    DETACH = 11
    RESIZE = 12
    FLUSH = 13

    RESULT = 32
    STARTED = 33
    STDOUT = 34
    STDERR = 35
    EXITED = 36
    EVENTS = 37
    FILE_BEGIN = 38
    FILE_DATA = 39
    FILE_END = 40
    HEARTBEAT = 41
    HALT = 42
    FINISHED = 43
    MEMORY = 44
    LISTENING = 45  # its number is the IP protocol << 16 | the port

    # Notes that the host writes into the evidence. A guest that sends one has broken the protocol.
    COMMAND = 64
    KEPT = 65
    PASSED = 66  # as KEPT, for content past the caps: it is among the files only if a rule matched it
    LAST_ERRORS = 67  # the end of a command's stderr, if that was cut
    SCREENSHOT = 68


class Coaxing(IntFlag):
    """What the agent does to make a sample show itself."""

    NONE = 0
    CUT_SLEEPS = 1
    CUT_WAITS = 2  # on locks, timers and input. The clocks since boot then move too.
    TELL_OF_PORTS = 4


class Frame(Struct, frozen=True):
    """`stream` ties an answer to its request, so that several commands can run at once."""

    type: FrameType
    stream: int
    payload: bytes


def exit_code(status: int) -> int:
    """From the status in an EXITED frame. A negative one is the signal that killed the command."""
    return -(status & 0x7F) or status >> 8 & 0xFF
