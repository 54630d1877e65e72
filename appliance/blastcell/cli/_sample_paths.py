"""Telling which arguments of `blastcell submit` are samples, and which are for a sample."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blastcell.cli._job_options import names_package, names_url
from blastcell.cli._output import say
from blastcell.model.display import name_to_text, one_line, some_of
from blastcell.model.errors import BadInputError
from blastcell.model.volumes import volume_sets


class Source(NamedTuple):
    """A file or a URL, with the further volumes of a split archive."""

    path: str
    volumes: tuple[str, ...] = ()


def _is_there(word: str) -> bool:
    return os.path.lexists(word) or names_url(word) or names_package(word)


def split_arguments(words: Sequence[str], after_dashes: int) -> tuple[Sequence[str], Sequence[str]]:
    """Split the command line into paths and the sample's arguments. The last `after_dashes` came after `--`.

    After a single file, words that name no file are its arguments even without that.
    """
    end = max(1, len(words) - after_dashes)
    paths = words[:end]
    takes_arguments = not (after_dashes or os.path.isdir(words[0]) or any(map(os.path.lexists, words[1:])))
    if takes_arguments and not all(names_url(word) or names_package(word) for word in words):
        if words[1:]:
            say(f"No such file, so given to the sample as arguments: {some_of([*map(name_to_text, words[1:])])}")
        return words[:1], words[1:]
    if missing := [path for path in paths if not _is_there(path)]:
        shown = one_line(name_to_text(missing[0]))
        raise BadInputError(f"Cannot read {shown}: No such file or directory. A sample's arguments go after --.")
    return paths, words[end:]


def _refuse(error: OSError) -> None:
    raise BadInputError(f"Cannot read {one_line(name_to_text(error.filename))}: {error.strerror}.")


def _files_in(folder: str) -> Iterator[str]:
    """Yield the files in a folder. Links are not followed, because one may lead to a file of the analyst's own."""
    for parent, folders, names in os.walk(folder, onerror=_refuse):
        folders.sort()
        paths = (os.path.join(parent, name) for name in sorted(names))
        yield from (path for path in paths if os.path.isfile(path) and not os.path.islink(path))


def sources_in(paths: Sequence[str]) -> list[Source]:
    """List the samples at these paths, each once and in order."""
    found = dict.fromkeys(one for path in paths for one in (_files_in(path) if os.path.isdir(path) else [path]))
    if not found:
        raise BadInputError(f"There is no file in {one_line(name_to_text(paths[0]))}.")
    sets = [[volume.name for volume in volumes] for volumes in volume_sets([*found])]
    further = {volumes[0]: tuple(volumes[1:]) for volumes in sets}
    taken_along = {path for volumes in further.values() for path in volumes}
    return [Source(path, further.get(path, ())) for path in found if path not in taken_along]
