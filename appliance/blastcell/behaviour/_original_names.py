"""Giving each Windows program that a run started the names in its version resource, as Sysmon does."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import pefile
from msgspec.structs import asdict

from blastcell.model.evidence import VERSION_DETAIL, Event
from blastcell.model.results.programs import VersionResource
from blastcell.platforms.version_resource import version_resource


def note_version_resources(
    events: Sequence[Event], digests: Mapping[str, str], content_of: Callable[[str], bytes]
) -> None:
    """Add the details to the events that start a program whose content is known. `digests` has those by path."""
    by_path = {path.lower(): digest for path, digest in digests.items()}

    @cache
    def details(digest: str) -> dict[str, str]:
        resource = VersionResource()
        with contextlib.suppress(Exception):  # A crafted file can make a parser raise anything.
            resource = version_resource(pefile.PE(data=content_of(digest), fast_load=True))
        return {VERSION_DETAIL + name: value for name, value in asdict(resource).items()}

    for event in events:
        if event.action == "exec" and event.subject[1:3] == ":\\" and (digest := by_path.get(event.subject.lower())):
            event.details = event.details | details(digest)
