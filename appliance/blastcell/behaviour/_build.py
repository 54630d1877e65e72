"""The behaviour stage: a pure function of the evidence, sealed or still growing."""

import msgspec

from blastcell.behaviour._content import add_content_events
from blastcell.behaviour._flows import attribute
from blastcell.behaviour._load_failures import load_failure
from blastcell.behaviour._records import MalformedError, records
from blastcell.behaviour._replay import Replay
from blastcell.model._display import to_text
from blastcell.model._evidence import Behaviour, Command, Event, KeptFile
from blastcell.model._frames import FrameType
from blastcell.model._report import Gap, Network
from blastcell.store._evidence import Folder


def build_behaviour(folder: Folder, network: Network) -> tuple[Behaviour, list[Event]]:
    replay, manifest = Replay(), folder.manifest()
    output = {FrameType.STDOUT: bytearray(), FrameType.STDERR: bytearray()}
    malformed, started = 0, None
    for seconds, frame in folder.frames():
        if frame.type == FrameType.EVENTS:
            try:
                for record in records(frame.payload):
                    replay.feed(record)
            except MalformedError:
                malformed += 1
        elif frame.type in output:
            output[frame.type] += frame.payload
        elif frame.type == FrameType.KEPT:
            replay.files.keep(msgspec.json.decode(frame.payload, type=KeptFile))
        elif frame.type == FrameType.COMMAND:
            replay.command(frame.stream, msgspec.json.decode(frame.payload, type=Command))
        elif frame.type == FrameType.STARTED and started is None:
            started = seconds
    replay.end()
    add_content_events(replay, folder.files)
    network = attribute(network, replay, (manifest.started_at if manifest else 0) + (started or 0))
    stdout, stderr = (to_text(bytes(stream)) for stream in output.values())

    gaps = replay.log.gaps()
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
        files=replay.files.listed(),
        network=network,
        kept={
            kept.sha256: (content.path, content.event.id if content.event else None)
            for content, kept in replay.files.versions
        },
        stdout=stdout,
        stderr=stderr,
        events=len(replay.log.events),
        gaps=tuple(gaps),
    )
    return behaviour, replay.log.events
