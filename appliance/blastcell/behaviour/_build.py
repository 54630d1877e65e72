"""The behaviour stage: a pure function of the evidence, sealed or still growing."""

from collections import defaultdict
from typing import Literal

import msgspec

from blastcell.behaviour._content import add_content_events
from blastcell.behaviour._flows import attribute
from blastcell.behaviour._load_failures import load_failure
from blastcell.behaviour._mentions import mentions
from blastcell.behaviour._records import MalformedError, records
from blastcell.behaviour._replay import Replay
from blastcell.behaviour._text_files import Changes
from blastcell.behaviour._wine_log import WineLog
from blastcell.model._display import to_text
from blastcell.model._evidence import Behaviour, Command, Event, KeptFile
from blastcell.model._frames import NUMBER, Frame, FrameType, exit_code
from blastcell.model._report import Gap, Network, RegistryChange
from blastcell.store._evidence import Folder

_MAX_OUTPUT = 16 << 20  # of all commands together
_UNKNOWN = Command("sample", ())
_REGISTRY_ACTIONS: dict[str, Literal["create", "set", "delete"]] = {
    "reg_create": "create",
    "reg_set": "set",
    "reg_delete": "delete",
}


def _notes(replay: Replay) -> list[Gap]:
    notes = []
    if sleeps := [event for event in replay.log.events if event.action == "sleep"]:
        number, longest = sum(event.count for event in sleeps), max(int(event.subject) for event in sleeps)
        notes.append(Gap("sleeps_cut", f"Sleeps cut short: {number:,}, the longest of {longest:,} s.", False))
    if replay.dumps_cut:
        message = f"The memory of {replay.dumps_cut:,} processes was scanned only in part (limits.memory_scan_mib)."
        notes.append(Gap("memory_cut", message, False))
    return notes


def _registry(events: list[Event]) -> tuple[RegistryChange, ...]:
    changes = []
    for event in events:
        if event.action in _REGISTRY_ACTIONS and event.result == "ok":
            value = event.details.get("value")
            key = event.subject if value is None else event.subject.removesuffix(f"\\{value}")
            changes.append(
                RegistryChange(_REGISTRY_ACTIONS[event.action], key, value, event.details.get("data"), event.process)
            )
    return tuple(changes)


class _Commands:
    """What each command that the host started put out, and how it ended."""

    def __init__(self) -> None:
        self.noted: dict[int, Command] = {}
        self.stdout, self.stderr = bytearray(), bytearray()
        self._errors = defaultdict[int, bytearray](bytearray)
        self._exit_codes: dict[int, int] = {}

    def see(self, frame: Frame) -> None:
        command = self.noted.get(frame.stream)
        if command is None or command.source:
            return
        if frame.type == FrameType.EXITED:
            self._exit_codes[frame.stream] = exit_code(NUMBER.unpack(frame.payload)[0])
        elif frame.type == FrameType.STDERR:
            self.stderr += frame.payload
            self._errors[frame.stream] += frame.payload
        elif frame.type == FrameType.STDOUT and command.role != "lister":
            self.stdout += frame.payload

    def gaps(self) -> list[Gap]:
        ended = ((self.noted[stream], code, self._errors[stream]) for stream, code in self._exit_codes.items())
        failures = (load_failure(command, code, to_text(bytes(errors))) for command, code, errors in ended)
        return list(dict.fromkeys(filter(None, failures)))


def build_behaviour(folder: Folder, network: Network) -> tuple[Behaviour, list[Event]]:
    replay, commands, manifest = Replay(), _Commands(), folder.manifest()
    malformed, started, wine = 0, None, WineLog()
    for seconds, frame in folder.frames():
        if frame.type == FrameType.EVENTS:
            try:
                for record in records(frame.payload):
                    replay.feed(record)
            except MalformedError:
                malformed += 1
            for done in wine.steps():  # Only now are the processes that it speaks of sure to be known.
                replay.from_wine(*done)
        elif frame.type == FrameType.KEPT:
            replay.files.keep(msgspec.json.decode(frame.payload, type=KeptFile))
        elif frame.type == FrameType.COMMAND:
            commands.noted[frame.stream] = msgspec.json.decode(frame.payload, type=Command)
            replay.command(frame.stream, commands.noted[frame.stream])
        elif frame.type == FrameType.STARTED and started is None:
            started = seconds
        elif frame.type == FrameType.STDOUT and commands.noted.get(frame.stream, _UNKNOWN).role == "wine log":
            wine.add(frame.payload)
        else:
            commands.see(frame)
    for done in wine.steps():
        replay.from_wine(*done)
    replay.end()
    changes = Changes(folder, manifest.baseline if manifest else None)
    add_content_events(replay, folder.files, changes)
    decoded = replay.pipes.report(replay.log)
    network = attribute(network, replay, (manifest.started_at if manifest else 0) + (started or 0))

    gaps = replay.log.gaps() + _notes(replay)
    if malformed:
        gaps.append(Gap("lost_events", f"{malformed:,} parts of the trace were malformed.", True))
    if replay.overflowed:
        gaps.append(Gap("lost_events", "The run has too many processes, pipes or sockets to follow them all.", True))
    if manifest and manifest.run and manifest.run.ended != "not_started":
        if not any(task.has_execed for task in replay.processes.all):
            gaps.append(Gap("no_trace", "The tracer did not see the sample start.", True))
        gaps += commands.gaps()
    behaviour = Behaviour(
        processes=tuple(task.listed() for task in replay.processes.all if not task.hidden),
        files=replay.files.listed(changes.diffs),
        network=network,
        kept={
            kept.sha256: (content.path, content.event.id if content.event else None)
            for content, kept in replay.files.versions
        },
        memory=replay.dumps,
        decoded=decoded,
        mentions=mentions(replay.log.events),
        stdout=to_text(bytes(commands.stdout[:_MAX_OUTPUT])),
        stderr=to_text(bytes(commands.stderr[:_MAX_OUTPUT])),
        events=len(replay.log.events),
        registry=_registry(replay.log.events),
        gaps=tuple(gaps),
    )
    return behaviour, replay.log.events
