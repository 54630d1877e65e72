"""Where a container image lies in a guest, and how a command is started in it. Analyses and sessions share this."""

from collections.abc import Iterable, Sequence

from blastcell.platforms.kind import CHORES

FOLDER = "/var/lib/image"
ROOT = f"{FOLDER}/root"
IMAGE_CHORES = ("steps.py", "image_format.py", "image_layer.sh", "image_root.py", "image_steps.py")
LISTER = ("/usr/bin/python3", "-BESs", f"{CHORES}/image_steps.py")


def layer_number(phase: str) -> int | None:
    """For the phase in which a layer is unpacked."""
    word, _, number = phase.partition(" ")
    return int(number) if word == "layer" and number.isdecimal() else None


def unpacks_an_image(phase: str) -> bool:
    """Whether all that is written in this phase comes out of the image."""
    return phase == "unpacking" or layer_number(phase) is not None


def started_inside(argv: Sequence[str], user: str, folder: str, given: Iterable[str]) -> tuple[str, ...]:
    """The command, for root to run, that starts this one in the image. The variables `given` outrank the image's."""
    return ("/usr/bin/python3", "-BESs", f"{CHORES}/image_root.py", "--run", user, folder, " ".join(given), *argv)
