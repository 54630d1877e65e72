"""The host's side of a run, against a scripted agent on the other end of a socket."""

import contextlib
import io
import socket
import threading
from types import SimpleNamespace
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.config.settings import Limits, Settings
from blastcell.evidence.folders import Folders
from blastcell.guest.agent import Agent, ChannelClosedError, ProtocolError
from blastcell.guest.launch_plan import LaunchPlan
from blastcell.model.errors import ApplianceError
from blastcell.model.evidence import CommandNote
from blastcell.model.guest.frames import FILE_BEGIN, HEADER, HEARTBEAT, NUMBER, FrameType
from blastcell.network.capture import Capture
from blastcell.running import recording
from blastcell.running.context import RunContext
from blastcell.running.watch import watch_run
from blastcell.slot._meter import Meter

BEGIN = 1
PUT = 2
RUN = 3
ZERO = NUMBER.pack(0)
STARTS = [(FrameType.RESULT, BEGIN, ZERO), (FrameType.RESULT, PUT, ZERO), (FrameType.STARTED, RUN, NUMBER.pack(9))]


def watch(tmp_path, frames, extra=b"", again=None):
    ours, theirs = socket.socketpair()
    stop = threading.Event()

    def play():
        with contextlib.suppress(OSError):
            for sequence, (kind, stream, payload) in enumerate(frames):
                theirs.sendall(HEADER.pack(kind, stream, sequence, len(payload)) + payload)
            theirs.sendall(extra)
            while again and not stop.wait(0.1):
                sequence += 1
                theirs.sendall(HEADER.pack(FrameType.HEARTBEAT, 0, sequence, len(again)) + again)

    threading.Thread(target=play).start()
    folders = Folders(tmp_path)
    settings = Settings(limits=Limits(silence_seconds=2, kept_file_mib=1))
    context = RunContext(None, settings, None, folders, lambda pieces: [[] for _ in pieces])
    slot = SimpleNamespace(
        agent=Agent(ours), tap=None, meter=Meter([], settings.limits), machine=SimpleNamespace(has_screen=False)
    )
    plan = LaunchPlan("/a", (CommandNote("sample", ("/a",)),), "/", 0, {}, 30)
    no_packets = contextlib.nullcontext(SimpleNamespace(last_packet=0, lost=0, forged=0, failure=None))
    with ours, theirs, folders.new() as folder, mock.patch.object(recording, "Capture", return_value=no_packets):
        try:
            outcome = watch_run(context, slot, plan, io.BytesIO(b"x"), folder, lambda: False)
        finally:
            stop.set()
    return outcome.ended, [gap.blocking for gap in outcome.gaps]


def test_a_tracer_that_cannot_be_armed_is_a_fault(tmp_path):
    with pytest.raises(ApplianceError, match="arm the tracer"):
        watch(tmp_path, [(FrameType.RESULT, BEGIN, NUMBER.pack(1))])


def test_a_capture_that_cannot_start_is_a_fault():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as not_a_tap, pytest.raises(OSError, match="not supported"):
        Capture(not_a_tap, io.BytesIO(), 1).__enter__()


def test_heartbeats_without_a_pulse_are_a_silent_tracer(tmp_path):
    assert watch(tmp_path, STARTS, again=HEARTBEAT.pack(1, 5, 0, 0, 1)) == ("silent", [True])


@pytest.mark.parametrize(
    "garbage",
    [
        b"\xff" * 64,
        HEADER.pack(FrameType.EVENTS, 0, 77, 0),
        HEADER.pack(FrameType.KEPT, 0, 3, 0),
        HEADER.pack(37, 0, 3, 1 << 30),
    ],
    ids=["noise", "missing frame", "forged note", "huge frame"],
)
def test_garbage_ends_the_run_with_a_gap(tmp_path, garbage):
    assert watch(tmp_path, STARTS, garbage) == ("silent", [True])


def test_a_flood_is_stopped(tmp_path):
    flood = [(FrameType.FILE_BEGIN, 0, FILE_BEGIN.pack(1, 1, 1, 0)), *[(FrameType.FILE_DATA, 0, bytes(1 << 20))] * 3]
    assert watch(tmp_path, STARTS + flood) == ("flooded", [True])


@given(st.lists(st.tuples(st.integers(30, 45), st.integers(0, 2), st.binary(max_size=40)), max_size=4), st.binary())
def test_any_bytes_give_frames_or_a_named_error(frames, tail):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"".join(HEADER.pack(kind, 0, at, len(data)) + data for kind, at, data in frames) + tail)
        theirs.close()
        agent = Agent(ours)
        with pytest.raises((ProtocolError, ChannelClosedError)):
            while agent.receive(1):
                pass
