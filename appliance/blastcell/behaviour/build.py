"""The behaviour stage: a pure function of the evidence, sealed or still growing."""

from collections.abc import Callable
from functools import cache
from typing import Literal

import msgspec
from msgspec.structs import replace

from blastcell.behaviour._chains import note_chains
from blastcell.behaviour._commands import CommandResults
from blastcell.behaviour._content import ContentEvents
from blastcell.behaviour._flows import attribute
from blastcell.behaviour._image_layers import layers_in
from blastcell.behaviour._mentions import mentions
from blastcell.behaviour._proofs.proving import prove
from blastcell.behaviour._records import MalformedError, records
from blastcell.behaviour._replay import Replay
from blastcell.behaviour._statements import note_statements
from blastcell.behaviour._text_files import Changes
from blastcell.evidence.folder import Folder
from blastcell.evidence.tails import TraceTail
from blastcell.model.display import some_of
from blastcell.model.evidence import SERVER_LOG, Behaviour, CommandNote, Event, KeptFile
from blastcell.model.guest.frames import Frame, FrameType
from blastcell.model.guest.screen import Screenshot
from blastcell.model.results import gaps
from blastcell.model.results.proofs import Whole
from blastcell.model.results.report import Gap, Network, RegistryChange
from blastcell.platforms.systems import new_server_log

_REGISTRY_ACTIONS: dict[str, Literal["create", "set", "delete"]] = {
    "reg_create": "create",
    "reg_set": "set",
    "reg_delete": "delete",
}


def _shortfalls(replay: Replay, malformed: int) -> list[Gap]:
    """What the trace itself says was lost, cut or changed."""
    found = replay.log.gaps()
    if sleeps := replay.log.of("sleep", "wait"):
        number = sum(event.count for event in sleeps)
        longest = max(int(event.subject) for event in sleeps)
        found.append(gaps.SLEEPS_CUT.gap(f"There were {number:,}, the longest of {longest:,} s."))
    if brought := sorted({task.path for task in replay.dumps_cut if task.origin != "system" or task.layer}):
        found.append(gaps.PROGRAM_MEMORY_CUT.gap(f"That is {some_of(brought)}."))
    elif replay.dumps_cut:
        found.append(gaps.MEMORY_CUT.gap(f"That is {some_of(sorted({task.path for task in replay.dumps_cut}))}."))
    mounted = [event.subject for event in replay.log.done("mount")]
    if unsent := replay.files.unsent(mounted):
        found.append(gaps.FILES_NOT_KEPT.gap(f"They were on a file system that it mounted: {some_of(unsent)}."))
    if malformed:
        found.append(gaps.LOST_EVENTS.gap(f"{malformed:,} parts of the trace were malformed."))
    if replay.overflowed:
        found.append(gaps.LOST_EVENTS.gap("The run has too many processes, pipes or sockets to follow them all."))
    return found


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


class _Reader:
    """Hands each frame of a trace to what makes sense of it."""

    def __init__(self, folder: Folder) -> None:
        self._trace = TraceTail(folder)
        self.replay = Replay()
        self.commands = CommandResults()
        self.malformed = 0
        self.first_start: float | None = None
        self.screenshots: list[Screenshot] = []
        self._server_log = new_server_log()

    def read_on(self) -> None:
        for seconds, frame in self._trace.new_frames():
            try:
                self._take(seconds, frame)
            except (MalformedError, msgspec.DecodeError, UnicodeError):
                self.malformed += 1
        self._take_servers_steps()

    def _take_servers_steps(self) -> None:
        for done in self._server_log.steps():
            self.replay.from_server(*done)

    def _role(self, stream: int) -> str:
        return self.commands.by_stream[stream].command.role if stream in self.commands.by_stream else ""

    def _since_the_start(self, seconds: float) -> float:
        return max(0, round(seconds - (self.first_start or 0), 3))

    def _take_screenshot(self, seconds: float, digest: str) -> None:
        phases = (one.command.phase for one in reversed(self.commands.by_stream.values()) if one.command.argv)
        screenshot = {"sha256": digest, "seconds": self._since_the_start(seconds), "phase": next(phases, "sample")}
        self.screenshots.append(msgspec.convert(screenshot, Screenshot))

    def _take(self, seconds: float, frame: Frame) -> None:
        if frame.type == FrameType.EVENTS:
            for record in records(frame.payload):
                self.replay.feed(record)
            self._take_servers_steps()  # Only now are the processes that it speaks of sure to be known.
        elif frame.type == FrameType.KEPT:
            kept = msgspec.json.decode(frame.payload, type=KeptFile)
            self.replay.files.keep(kept)
            self.replay.layers.keep(kept)
        elif frame.type == FrameType.PASSED:
            self.replay.files.pass_by(msgspec.json.decode(frame.payload, type=KeptFile))
        elif frame.type == FrameType.COMMAND:
            command = msgspec.json.decode(frame.payload, type=CommandNote)
            self.commands.note(frame.stream, command)
            self.replay.command(frame.stream, command)
        elif frame.type == FrameType.STARTED and self.first_start is None:
            self.first_start = seconds
        elif frame.type == FrameType.STDOUT and self._role(frame.stream) == SERVER_LOG.role:
            self._server_log.add(frame.payload)
        elif frame.type == FrameType.STDOUT and self._role(frame.stream) == "visit":
            self.replay.from_visit(frame.stream, frame.payload, self._since_the_start(seconds))
        elif frame.type == FrameType.SCREENSHOT:
            self._take_screenshot(seconds, frame.payload.decode())
        else:
            self.commands.see(frame)
            if self._role(frame.stream) == "knock" and self.commands.by_stream[frame.stream].exit_code == 0:
                self.replay.answered.add(frame.stream)


def _to_scan(replay: Replay, folder: Folder) -> dict[str, tuple[str, int | None]]:
    """What was kept, and what passed and was kept after all: each with its path and the event that wrote it."""
    matched = [(content, piece) for content, piece in replay.files.passed if (folder.files / piece.sha256).exists()]
    return replay.layers.to_scan() | {
        kept.sha256: (content.path, content.event.id if content.event else None)
        for content, kept in (*replay.files.versions, *matched)
    }


def _layers_of(replay: Replay, kept: dict[str, tuple[str, int | None]]) -> dict[str, int]:
    """Of a file that a layer brought, that layer. Of what a process wrote or had in memory, that of the process."""
    places = kept | {str(number): ("", event) for number, (_, event) in replay.dumps.items()}
    events = replay.log.events
    found = {
        key: events[event - 1].layer if event else replay.image.of_file(path) for key, (path, event) in places.items()
    }
    return {key: number for key, number in found.items() if number}


class Observer:
    """Reads each frame of a trace once, however often it is asked what the run has done."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._manifest = folder.sound_manifest()
        self._reader = _Reader(folder)
        self._contents = ContentEvents(folder.files)
        self._bait = folder.bait()

    @property
    def settled(self) -> int:
        """How many of the events come from the trace alone. They are the first, and every later answer has them too."""
        return len(self._reader.replay.log.events)

    def observe(self, network: Network, phase: str | None = None) -> tuple[Behaviour, list[Event]]:
        """What there is to scan and to prove so far. With a `phase`, the proofs are those of that one command."""
        return self._conclude(network, phase, Changes(self._folder, None))

    def report(self, network: Network) -> tuple[Behaviour, list[Event]]:
        """The same, with the lists that a report shows."""
        replay = self._reader.replay
        changes = Changes(self._folder, self._manifest.baseline if self._manifest else None)
        behaviour, events = self._conclude(network, None, changes)
        listed = replace(
            behaviour,
            processes=tuple(task.listed() for task in replay.processes.all if not task.hidden),
            files=replay.files.listed(changes.diffs),
            mentions=mentions(events),
            stdout=self._reader.commands.stdout,
            stderr=self._reader.commands.stderr,
            registry=_registry(events),
        )
        return listed, events

    def _script_reader(self) -> Callable[[str], str]:
        replay = self._reader.replay
        digests = {content.path: kept.sha256 for content, kept in replay.files.versions}
        if self._manifest:
            digests |= {one.sample_path: self._manifest.sample.sha256 for one in replay.commands.values()}
        return cache(lambda path: self._contents.text_of(digests[path]) if path and path in digests else "")

    def _conclude(self, network: Network, phase: str | None, changes: Changes) -> tuple[Behaviour, list[Event]]:
        reader = self._reader
        replay = reader.replay
        reader.read_on()
        began_at = self._manifest.started_at if self._manifest else 0
        with replay.as_if_ended():
            self._contents.add_to(replay, changes, phase)
            decoded = (*replay.layers.report(replay.log, self._folder.files), *replay.pipes.report(replay.log))
            network = attribute(network, replay, began_at + (reader.first_start or 0))
            note_chains(replay, network, self._bait)
            note_statements(replay, self._script_reader())
            proved = prove(self._manifest, replay, reader.commands, network, self._folder.files, phase)
            kept = _to_scan(replay, self._folder)
            behaviour = Behaviour(
                network=network,
                kept=kept,
                layers=layers_in(replay.commands.values()),
                layer_of=_layers_of(replay, kept),
                memory=replay.dumps,
                decoded=decoded,
                events=len(replay.log.events),
                gaps=(*_shortfalls(replay, reader.malformed + replay.visit.malformed), *proved.gaps),
                ran=proved.ran,
                ended=proved.ended,
                whole=Whole("the trace was read to its end"),
                screenshots=tuple(reader.screenshots),
                visit=replay.visit.story(replay.log),
            )
            return behaviour, replay.log.events


def build_behaviour(folder: Folder, network: Network) -> tuple[Behaviour, list[Event]]:
    """What a run did, and its events."""
    return Observer(folder).report(network)
