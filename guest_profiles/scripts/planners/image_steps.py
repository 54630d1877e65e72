"""Lists the steps of trying a container image.

image_steps.py IMAGE       how to open it
image_steps.py --layers    how to lay it out
image_steps.py --entry     how to start it
"""

import os
import sys

from image_format import ROOT, SOURCE, images, origins
from steps import HERE, emit, list_again, script_command

ZSTD_START = b"\x28\xb5\x2f\xfd"


def list_opening(path, *_):
    for folder in (SOURCE, ROOT):
        os.makedirs(folder)
    emit(phase="unpacking", argv=["/usr/bin/tar", "-xf", path, "-C", SOURCE], role="tool", check="succeeds")
    list_again("--layers")


def named_by_format(layer):
    """Return a path of the layer that ends in .zst if, and only if, it is compressed so."""
    with open(layer, "rb") as file:
        is_zstd = file.read(len(ZSTD_START)) == ZSTD_START
    if is_zstd == layer.endswith(".zst"):
        return layer
    renamed = f"{layer}.zst" if is_zstd else f"{layer}.tar"
    if not os.path.exists(renamed):
        os.link(layer, renamed)
    return renamed


def list_layers():
    image, *others = images()
    if others:
        emit(untried=f"It holds {len(others) + 1} images, and one was started. Save each by itself.")
    for number, (layer, origin) in enumerate(zip(image.layers, origins(image), strict=True), 1):
        argv = [
            "/bin/sh",
            f"{HERE}/image_layer.sh",
            named_by_format(layer),
            *(text[:1000].replace("\0", "") for text in origin),
        ]
        emit(phase=f"layer {number}", argv=argv, role="tool", check="succeeds")
    emit(phase="install", argv=script_command("image_root.py", "--prepare"), role="tool", check="succeeds")
    list_again("--entry")


def list_entry():
    settings = images()[0].facts.get("config") or {}
    if os.path.exists(f"{SOURCE}/lent"):
        emit(stood_in="The image lacks the program that it starts with, so the guest lent its own.")
    if settings.get("Entrypoint") or settings.get("Cmd"):
        emit(phase="entry point", argv=script_command("image_root.py", "--start"), role="starter")
    else:
        emit(untried="It has no entry point. Open a session with it as the root.")
    how, *check = (settings.get("Healthcheck") or {}).get("Test") or ["NONE"]
    if how != "NONE":
        command = ["/bin/sh", "-c", *check] if how == "CMD-SHELL" else check
        emit(phase="hook", argv=script_command("image_root.py", "--run", "user", "", "", *command), role="starter")


TASKS = {"--layers": list_layers, "--entry": list_entry}
if sys.argv[1] in TASKS:
    TASKS[sys.argv[1]]()
else:
    list_opening(*sys.argv[1:])
