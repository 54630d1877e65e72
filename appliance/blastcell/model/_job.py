"""What the analyst asks for, and what intake makes of the sample."""

from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from blastcell.model._errors import BadInputError

MAX_TIMEOUT = 3600
MAX_ARGUMENTS = 256

_Argument = Annotated[str, Meta(max_length=2048, pattern=r"^[^\x00]*\Z")]


class Options(Struct, frozen=True, forbid_unknown_fields=True):
    timeout: Annotated[int, Meta(ge=1, le=MAX_TIMEOUT)] = 120
    user: Literal["root", "user"] = "root"
    profile: str = "debian"
    args: Annotated[tuple[_Argument, ...], Meta(max_length=MAX_ARGUMENTS)] = ()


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
