"""The stages after the run, from recorded evidence. `python -m tests.recorded` records it again."""

import contextlib
import struct

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.behaviour._sources.linux.records import MalformedError, Record, records
from blastcell.behaviour._sources.linux.trace import LinuxTraceSource
from blastcell.behaviour._state.run_state import RunState
from blastcell.behaviour.build import build_behaviour
from blastcell.evidence.folder import open_stored
from blastcell.evidence.tails import TraceTail
from blastcell.model.evidence import Event
from blastcell.model.guest.frames import FrameType
from blastcell.model.linux.trace import Kind
from blastcell.model.results.report import Network
from blastcell.model.results.sentences import sentence
from tests.recorded import unpack


@pytest.fixture
def dropper(tmp_path):
    return unpack("dropper", tmp_path)


@pytest.fixture(scope="module")
def real_records(tmp_path_factory):
    frames = TraceTail(unpack("dropper", tmp_path_factory.mktemp("dropper"))).new_frames()
    found = [record for _, frame in frames if frame.type == FrameType.EVENTS for record in records(frame.payload)]
    return list({(record.kind, record.call, record.args[0] % 16): record for record in found}.values())


def test_the_same_evidence_gives_the_same_behaviour(dropper):
    behaviour, events = build_behaviour(dropper, Network())
    again, events_again = build_behaviour(dropper, Network())
    assert again == behaviour
    assert events_again == events
    assert [file.path for file in behaviour.files if "create" in file.actions] == [
        "/tmp/.cache-update",
        "/etc/cron.d/cache-update",
    ]


def test_a_run_that_is_still_going_gives_a_prefix_of_its_events(dropper):
    _, whole = build_behaviour(dropper, Network())
    (dropper.path / "manifest.json").unlink()
    trace = dropper.segments("trace")[0]
    with open_stored(trace) as stored:
        data = stored.read()
    trace.write_bytes(data[: len(data) // 3])
    behaviour, events = build_behaviour(dropper, Network())
    assert "lost_events" not in {gap.kind for gap in behaviour.gaps}
    assert behaviour.ended is None
    assert 20 < len(events) < len(whole)
    assert [(event.id, event.subject) for event in events[:20]] == [(event.id, event.subject) for event in whole[:20]]


def test_a_trace_with_no_exec_is_a_blocking_gap(dropper):
    dropper.segments("trace")[0].write_bytes(b"")
    assert [(gap.kind, gap.blocking) for gap in build_behaviour(dropper, Network())[0].gaps] == [("no_trace", True)]


def test_noise_cannot_crowd_out_an_exec(dropper, monkeypatch):
    execs = [event.subject for event in build_behaviour(dropper, Network())[1] if event.action == "exec"]
    monkeypatch.setattr("blastcell.behaviour._state.events.MAX_PER_ACTION", 20)
    behaviour, events = build_behaviour(dropper, Network())
    assert [event.subject for event in events if event.action == "exec"] == execs
    assert {gap.kind for gap in behaviour.gaps if gap.blocking} == {"lost_events"}


def test_a_reused_pid_gets_a_new_id():
    state = RunState()
    source = LinuxTraceSource(state)
    for kind, pid, args in [(Kind.FORK, 5, (6, 6)), (Kind.EXIT, 6, (1, 0)), (Kind.FORK, 5, (6, 6))]:
        source.feed(Record(kind, 0, pid, pid, 0, 0, 0, (*args, 0, 0, 0, 0), b""))
    assert [(task.id, task.pid, task.exit_code) for task in state.processes.all] == [
        (1, 5, None),
        (2, 6, 0),
        (3, 6, None),
    ]


@given(st.data())
def test_damaged_records_never_break_the_replay(real_records, data):
    state = RunState()
    source = LinuxTraceSource(state)
    number = st.integers(0, 20) | st.integers(0, 2**64 - 1)
    for _ in range(6):
        record = data.draw(st.sampled_from(real_records))
        at = data.draw(st.integers(0, 60))
        damage = data.draw(
            st.fixed_dictionaries(
                {},
                optional={
                    "kind": st.integers(0, 10),
                    "call": st.integers(0, 1100),
                    "result": st.integers(-(2**63), 2**63 - 1),
                    "args": st.tuples(*[number] * 6),
                    "body": st.binary(max_size=4).map(
                        lambda noise, old=record.body, at=at: old[:at] + noise + old[at + len(noise) :]
                    ),
                },
            )
        )
        with contextlib.suppress(MalformedError):
            source.feed(record._replace(**damage))
    for event in state.log.events:
        assert sentence(msgspec.json.decode(msgspec.json.encode(event), type=Event)).isprintable()


@given(st.integers(0, 300), st.binary(max_size=300))
def test_any_bytes_split_into_records_or_are_malformed(length, rest):
    with contextlib.suppress(MalformedError):
        assert sum(len(record.body) for record in records(struct.pack("<II", length, 0) + rest)) <= len(rest)
