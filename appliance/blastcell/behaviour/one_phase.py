"""Narrowing a run's behaviour to one phase, such as one command of a session."""

from msgspec.structs import replace

from blastcell.model.evidence import Behaviour, Event


def one_phase(behaviour: Behaviour, events: list[Event], phase: str) -> tuple[Behaviour, list[Event]]:
    """Select a phase's events and files. Flows, scans and DNS leaks count for every phase that took part in them."""
    own = [event for event in events if event.phase == phase]
    contacted = {event.subject for event in own if event.action in ("connect", "send")}
    read = {event.subject for event in own if event.action == "read"}
    was_online = any(not subject.startswith("unix") for subject in contacted)

    def is_shared(event: Event) -> bool:
        if event.action == "flow":
            return event.subject in contacted or event.details["summary"].startswith("scan")
        through_dns = event.action == "leak" and "DNS" in event.details["wrappings"]
        return through_dns and (event.subject in read or event.subject.startswith("$"))

    # What others did can be shared only with a phase that was online, and most are not.
    chosen = [
        event for event in events if event.phase == phase or event.process is None or (was_online and is_shared(event))
    ]
    ids = {None, *(event.id for event in chosen)}
    kept = {digest: source for digest, source in behaviour.kept.items() if source[1] in ids}
    memory = {number: source for number, source in behaviour.memory.items() if source[1] in ids}
    return replace(behaviour, kept=kept, memory=memory, events=len(chosen)), chosen
