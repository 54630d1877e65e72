"""Reading files that people edit, however their editor saved them."""

import codecs
import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from blastcell.model._errors import BadInputError

T = TypeVar("T")


def decode_text(data: bytes) -> str:
    """Accept UTF-8 with or without a byte-order mark, UTF-16 with one, and Windows-1252; return LF line ends."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", "replace")
    else:
        try:
            text = data.decode("utf-8-sig")
        except UnicodeDecodeError:
            text = data.decode("cp1252", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def convert(facts: object, shape: type[T], source: Path) -> T:
    try:
        return msgspec.convert(facts, shape)
    except msgspec.ValidationError as error:
        raise BadInputError(f"{source}: {str(error).replace('`$.', '`')}") from error


def read_toml(path: Path, shape: type[T]) -> T:
    """Read a TOML file into a typed value. Errors name the file, and the line or the key."""
    try:
        return convert(tomllib.loads(decode_text(path.read_bytes())), shape, path)
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"{path}: {error}") from error
