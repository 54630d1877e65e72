"""The options that `analyze` and `submit` share, and what the verdict does to the exit code."""

import io
import os
import stat
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar
from urllib.parse import unquote

import click
import msgspec

from blastcell.model.display import name_to_text, one_line
from blastcell.model.errors import BadInputError
from blastcell.model.job import MAX_TIMEOUT, Options, is_package_url, is_url, parse_options, parse_staged_url
from blastcell.model.results.report import VERDICTS, Verdict
from blastcell.model.volumes import fellow_volumes
from blastcell.platforms.kinds import LAUNCHER_NAMES

Command = TypeVar("Command", bound=Callable[..., object])
_REACHED = 1
_INCONCLUSIVE = 4
_DECLARED = msgspec.json.schema(Options)["$defs"]["Options"]["properties"]


def _run_option(flag: str, name: str, **more: Any) -> Callable[[Command], Command]:
    """Make the flag for one of the `Options`, with the default, the choices and the help that it declares."""
    declared = _DECLARED[name]
    description = declared["description"].replace("`", "")
    if declared.get("type") == "array":
        return click.option(flag, name, multiple=True, help=f"{description} Repeatable.", **more)
    more.setdefault("type", click.Choice(declared["enum"]) if "enum" in declared else str)
    return click.option(flag, name, default=declared["default"], show_default=True, help=description, **more)


_OPTIONS: tuple[Callable[[Any], Any], ...] = (
    click.option("--json", "as_json", is_flag=True, help="Print the report as JSON, and nothing else."),
    _run_option("--timeout", "timeout", type=click.IntRange(1, MAX_TIMEOUT), metavar="SECONDS"),
    _run_option("--user", "user"),
    _run_option("--profile", "profile", metavar="NAME"),
    _run_option("--launcher", "launcher", type=click.Choice(LAUNCHER_NAMES), metavar="NAME"),
    _run_option("--password", "passwords", metavar="TEXT"),
    _run_option("--member", "members", metavar="PATH"),
    _run_option("--attach", "attachments", metavar="FILE"),
    _run_option("--stage", "stages", metavar="URL=FILE"),
    _run_option("--network", "network", metavar="NAME"),
    _run_option("--sleeps", "sleeps"),
    click.option(
        "--fail-on",
        type=click.Choice(["suspicious", "malicious"]),
        help="Exit with 1 at this verdict or worse, and with 4 if the analysis is inconclusive.",
    ),
    click.option("--sarif", type=click.Path(dir_okay=False), help="Also write the findings to this file, as SARIF."),
)


def job_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def make_options(args: tuple[str, ...], **given: object) -> Options:
    return parse_options({**given, "args": [name_to_text(argument) for argument in args]})


def split_volumes(file: str, args: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Split the arguments into further volumes of FILE, as `x.7z.*` gives them, and arguments for the sample."""
    names = fellow_volumes(os.path.basename(file), map(os.path.basename, args))
    volumes = tuple(one for one in args if os.path.basename(one) in names and os.path.isfile(one))
    return volumes, tuple(one for one in args if one not in volumes)


def names_url(argument: str) -> bool:
    return is_url(argument) and not os.path.exists(argument)


def names_package(argument: str) -> bool:
    return is_package_url(argument) and not os.path.exists(argument)


def open_sample(path: str) -> tuple[BinaryIO, str]:
    """Return the open file and its name. A package URL is a file that holds just that."""
    if names_package(path):
        return io.BytesIO(path.encode()), unquote(path.partition("/")[2].partition("?")[0]).replace("/", " ")
    shown = one_line(name_to_text(path))
    try:
        file = open(path, "rb")  # noqa: SIM115 - the caller closes it
    except OSError as error:
        raise BadInputError(f"Cannot read {shown}: {error.strerror}.") from error
    facts = os.fstat(file.fileno())
    if stat.S_ISREG(facts.st_mode) and not facts.st_size:
        file.close()
        raise BadInputError(f"{shown} is empty.")
    return file, name_to_text(os.path.basename(path))


def open_stages_given(stages: tuple[str, ...]) -> dict[str, BinaryIO]:
    """Open the files of --stage URL=FILE. Both may hold "=", so the split is the last one that names a file."""
    opened = {}
    for stage in stages:
        splits = [(stage[:at], stage[at + 1 :]) for at in range(len(stage))[::-1] if stage[at] == "="]
        if not splits:
            raise BadInputError(f"--stage takes URL=FILE, and {one_line(name_to_text(stage), 80)} has no =.")
        url, path = next((split for split in splits if os.path.exists(split[1])), splits[0])
        opened[parse_staged_url(name_to_text(url))] = open_sample(path)[0]
    return opened


def exit_code(verdict: Verdict, fail_on: Verdict | None) -> int:
    if fail_on and VERDICTS.index(verdict) <= VERDICTS.index(fail_on):
        return _REACHED
    return _INCONCLUSIVE if fail_on and verdict == "inconclusive" else 0
