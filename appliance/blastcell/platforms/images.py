"""Where a container image lies in a guest, and how a command is started in it. Analyses and sessions share this."""

from collections.abc import Iterable, Sequence

from blastcell.platforms.kind import GUEST_SCRIPTS

FOLDER = "/var/lib/image"
ROOT = f"{FOLDER}/root"
IMAGE_SCRIPTS = ("steps.py", "image_format.py", "image_layer.sh", "image_root.py", "image_steps.py")
PLANNER = ("/usr/bin/python3", "-BESs", f"{GUEST_SCRIPTS}/image_steps.py")


def layer_number(phase: str) -> int | None:
    """Return the number of the layer that this phase unpacks, if it unpacks one."""
    word, _, number = phase.partition(" ")
    return int(number) if word == "layer" and number.isdecimal() else None


def unpacks_an_image(phase: str) -> bool:
    """Tell whether everything that is written in this phase comes out of the image."""
    return phase == "unpacking" or layer_number(phase) is not None


def started_inside(argv: Sequence[str], user: str, folder: str, given: Iterable[str]) -> tuple[str, ...]:
    """Wrap a command so that root starts it inside the image. The variables `given` override the image's."""
    return (
        "/usr/bin/python3",
        "-BESs",
        f"{GUEST_SCRIPTS}/image_root.py",
        "--run",
        user,
        folder,
        " ".join(given),
        *argv,
    )
