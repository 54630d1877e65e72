"""Reading files that people edit. They are in UTF-8, unless a byte-order mark says UTF-16."""

import re
import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec
import webencodings

from blastcell.model.errors import BadInputError

T = TypeVar("T")
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def decode_text(data: bytes, errors: str = "replace") -> str:
    """Return the text with LF line ends. `errors` says what becomes of a byte that is not UTF-8."""
    text: str = webencodings.decode(data, "utf-8", errors)[0]
    return text.replace("\r\n", "\n").replace("\r", "\n")


def decode_rules(path: str, data: bytes) -> str:
    r"""Return a rule file's text. In YARA, a byte that is not UTF-8 becomes an escape such as `\xa9` for that byte."""
    return decode_text(data, "replace" if path.lower().endswith((".yml", ".yaml")) else "backslashreplace")


def convert(facts: object, shape: type[T], source: Path) -> T:
    try:
        return msgspec.convert(facts, shape)
    except msgspec.ValidationError as error:
        raise BadInputError(f"{source}: {str(error).replace('`$.', '').replace('`', '')}") from error


def _parsed_toml(text: str) -> dict[str, object]:
    """Parse TOML whose stray bytes are surrogates. They do no harm in a comment, and are an error in a value."""
    facts = tomllib.loads(_STRAY_BYTE.sub("?", text))
    for stray in _STRAY_BYTE.finditer(text):
        with_another_guess = text[: stray.start()] + "!" + text[stray.end() :]
        if tomllib.loads(_STRAY_BYTE.sub("?", with_another_guess)) != facts:
            line = text.count("\n", 0, stray.start()) + 1
            raise ValueError(f"line {line} is not in UTF-8. Save the file as UTF-8.")
    return facts


def read_toml(path: Path, shape: type[T]) -> T:
    """Read a TOML file into a typed value. Errors name the file, and the line or the key."""
    try:
        facts = _parsed_toml(decode_text(path.read_bytes(), "surrogateescape"))
    except OSError as error:
        raise BadInputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise BadInputError(f"{path}: {error}") from error
    return convert(facts, shape, path)
