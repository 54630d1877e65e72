"""What the analyst asks for, and what intake makes of the sample."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal
from urllib.parse import unquote

import msgspec
from msgspec import Meta, Struct

from blastcell.model._display import one_line, refang
from blastcell.model._errors import BadInputError

MAX_TIMEOUT = 3600
MAX_ARGUMENTS = 256
MAX_STAGES = 16
AUTO = "auto"  # as a profile: the appliance chooses

_Argument = Annotated[str, Meta(max_length=2048, pattern=r"^[^\x00]*\Z")]


class Stage(Struct, frozen=True):
    """Content that the analyst supplies for a URL. It is stored among the analysis's files."""

    url: Annotated[str, Meta(max_length=2048)]
    sha256: str


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    timeout: Annotated[int, Meta(ge=1, le=MAX_TIMEOUT)] = 120
    user: Literal["root", "user"] = "root"
    profile: str = AUTO
    args: Annotated[tuple[_Argument, ...], Meta(max_length=MAX_ARGUMENTS)] = ()
    network: Literal["simulated", "none"] = "simulated"
    sleeps: Literal["cut", "real"] = "cut"
    stages: Annotated[tuple[Stage, ...], Meta(max_length=MAX_STAGES)] = ()


def stage_url(text: str) -> str:
    """A URL as an analyst gives it, which is often defanged."""
    url = refang(text.strip())
    if not re.fullmatch(r"(?i:https?|t?ftp)://[^/\s]+(/\S*)?", url) or len(url) > 2048:
        raise BadInputError(f"{one_line(text, 80)} is not an http, https, ftp or tftp URL, so it cannot have a stage.")
    return url


def stage_key(url: str) -> str:
    """What must agree for a stage to answer a request: all but the scheme, a user, a usual port and the escaping."""
    host, _, path = url.partition("://")[2].partition("#")[0].partition("/")
    return f"{re.sub(r':(80|443|21|69)$', '', host.rpartition('@')[2].lower())}/{unquote(path)}"


def parse_options(given: Mapping[str, object]) -> Options:
    try:
        return msgspec.convert(given, Options)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise BadInputError(str(error).replace("`$.", "`")) from error


class Identity(Struct, frozen=True):
    """`launcher` goes before the sample's path on the command line. It is None when the type cannot be run."""

    type: str
    launcher: tuple[str, ...] | None
    adaptations: tuple[str, ...] = ()  # how the copy that runs differs from the stored sample
