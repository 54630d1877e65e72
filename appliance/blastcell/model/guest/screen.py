"""A guest's screen: pictures of it, and what an analyst does with its mouse and keyboard."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_ACTIONS = 100
MAX_TYPED = 200  # characters in one request
_Share = Annotated[float, Meta(ge=0, le=1)]


class Screenshot(Struct, frozen=True, omit_defaults=True):
    """A stored picture of the screen. `seconds` counts from the start of the run, or of the run of `member`."""

    sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
    seconds: float
    phase: str
    member: str = ""


class ScreenAction(Struct, frozen=True, forbid_unknown_fields=True):
    """A mouse or keyboard action. `x` and `y` are fractions of the screen; `text` is text or a key like `ctrl+l`."""

    action: Literal["move", "press", "release", "click", "key", "type"]
    x: _Share = 0
    y: _Share = 0
    button: Literal["left", "middle", "right", "wheel-up", "wheel-down"] = "left"
    text: Annotated[str, Meta(max_length=MAX_TYPED)] = ""


class ScreenView(Struct, frozen=True):
    """The current picture of a screen. `png` is empty if the caller already has this `version`."""

    version: int
    png: bytes = b""
