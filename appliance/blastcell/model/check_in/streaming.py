"""The requests to the child that reads files which are too large to hold, and its answers."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

PIECE_BYTES = 16 << 20


class Look(Struct, frozen=True, tag=True):
    """A request to say what a file is. It passes the file, which the child keeps. The answer is Looked."""

    name: str
    is_large: bool  # Otherwise an analysis can take it, and only an image is streamed.


class Looked(Struct, frozen=True):
    """What can be done with a file: list its files, read it as a recording, or neither."""

    way: Literal["listing", "recording", "none"]
    type: str
    problem: str = ""  # for a recording: what is wrong with its structure


class NextPieces(Struct, frozen=True, tag=True):
    """A request for more of the files in it. It passes an empty file for their content. The answer is Pieces."""


class Piece(Struct, frozen=True):
    """Part of one file. The last part has the `problem`, if the file cannot be read."""

    name: str
    size: Annotated[int, Meta(ge=0, le=2 * PIECE_BYTES)]
    is_last: bool
    problem: str = ""
    is_a_link: bool = False


class Pieces(Struct, frozen=True):
    items: tuple[Piece, ...]
    is_over: bool


class FindHidden(Struct, frozen=True, tag=True):
    """A request to search a piece of a recording, which it passes. The answer says what is hidden there."""
