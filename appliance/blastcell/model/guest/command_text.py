"""Types and limits for the text that is passed to a command in a guest."""

from typing import Annotated, Literal

from msgspec import Meta

MAX_COMMAND = 100_000
MAX_SECONDS = 7 * 86400

User = Literal["root", "user"]
Text = Annotated[str, Meta(max_length=MAX_COMMAND, pattern=r"^[^\x00]*\Z")]
Timeout = Annotated[float, Meta(gt=0, le=MAX_SECONDS)]
_Variable = Annotated[str, Meta(max_length=256, pattern=r"^[^\x00=]+\Z")]
Variables = Annotated[dict[_Variable, Text], Meta(max_length=256)]
