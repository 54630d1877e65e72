"""The behaviour stage: a pure function of the evidence, sealed or still growing."""

import msgspec

from blastcell.behaviour._content import add_content_events
from blastcell.behaviour._flows import attribute
from blastcell.behaviour._load_failures import load_failure
from blastcell.behaviour._mentions import mentions
from blastcell.behaviour._records import MalformedError, records
from blastcell.behaviour._replay import Replay
from blastcell.behaviour._text_files import Changes
from blastcell.model._display import to_text
from blastcell.model._evidence import Behaviour, Command, Event, KeptFile
from blastcell.model._frames import FrameType
from blastcell.model._report import Gap, Network
from blastcell.store._evidence import Folder


def _notes(replay: Replay) -> list[Gap]:
    notes = []
    if sleeps := [event for event in replay.log.events if event.action == "sleep"]:
        number, longest = sum(event.count for event in sleeps), max(int(event.subject) for event in sleeps)
        notes.append(Gap("sleeps_cut", f"Sleeps cut short: {number:,}, the longest of {longest:,} s.", False))
    if replay.dumps_cut:
        message = f"The memory of {replay.dumps_cut:,} processes was scanned only in part (limits.memory_scan_mib)."
        notes.append(Gap("memory_cut", message, False))
    return notes


def build_behaviour(folder: Folder, network: Network) -> tuple[Behaviour, list[Event]]:
    replay, manifest = Replay(), folder.manifest()
    output = {FrameType.STDOUT: bytearray(), FrameType.STDERR: bytearray()}
    malformed, started, triggers = 0, None, set[int]()
    for seconds, frame in folder.frames():
        if frame.type == FrameType.EVENTS:
            try:
                for record in records(frame.payload):
                    replay.feed(record)
            except MalformedError:
                malformed += 1
        elif frame.type in output and frame.stream not in triggers:
            output[frame.type] += frame.payload
        elif frame.type == FrameType.KEPT:
            replay.files.keep(msgspec.json.decode(frame.payload, type=KeptFile))
        elif frame.type == FrameType.COMMAND:
            replay.command(frame.stream, command := msgspec.json.decode(frame.payload, type=Command))
            triggers |= {frame.stream} if command.source else set()
        elif frame.type == FrameType.STARTED and started is None:
            started = seconds
    replay.end()
    changes = Changes(folder, manifest.baseline if manifest else None)
    add_content_events(replay, folder.files, changes)
    decoded = replay.pipes.report(replay.log)
    network = attribute(network, replay, (manifest.started_at if manifest else 0) + (started or 0))
    stdout, stderr = (to_text(bytes(stream)) for stream in output.values())

    gaps = replay.log.gaps() + _notes(replay)
    if malformed:
        gaps.append(Gap("lost_events", f"{malformed:,} parts of the trace were malformed.", True))
    if replay.overflowed:
        gaps.append(Gap("lost_events", "The run has too many processes, pipes or sockets to follow them all.", True))
    if manifest and manifest.run and manifest.run.ended != "not_started":
        if not any(task.has_execed for task in replay.processes.all):
            gaps.append(Gap("no_trace", "The tracer did not see the sample start.", True))
        if failure := load_failure(manifest.run, stderr):
            gaps.append(failure)
    behaviour = Behaviour(
        processes=tuple(task.listed() for task in replay.processes.all),
        files=replay.files.listed(changes.diffs),
        network=network,
        kept={
            kept.sha256: (content.path, content.event.id if content.event else None)
            for content, kept in replay.files.versions
        },
        memory=replay.dumps,
        decoded=decoded,
        mentions=mentions(replay.log.events),
        stdout=stdout,
        stderr=stderr,
        events=len(replay.log.events),
        gaps=tuple(gaps),
    )
    return behaviour, replay.log.events
