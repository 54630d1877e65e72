"""A container image, from `docker save` or in OCI's layout."""

import re

from blastcell.model.intake import Identity, Outline
from blastcell.model.job import Options
from blastcell.platforms._packages.package import Package
from blastcell.platforms.images import FOLDER, IMAGE_SCRIPTS, PLANNER

_LAYER = re.compile(r"[0-9a-f]{64}(/layer\.tar|\.tar(\.gz)?)|blobs/sha256/[0-9a-f]{64}")


class _Image(Package):
    def recognise(self, outline: Outline) -> Identity | None:
        is_listed = "manifest.json" in outline.names or {"oci-layout", "index.json"} <= outline.names
        is_an_image = (
            outline.archive_suffix.startswith(".tar") and is_listed and any(map(_LAYER.fullmatch, outline.names))
        )
        return Identity("container image", self.name) if is_an_image else None

    def uid(self, options: Options) -> int:
        """Start as root. The image itself names the user who runs its entry point."""
        return 0


IMAGE = _Image(name="image", argv=PLANNER, guest_scripts=IMAGE_SCRIPTS, own_tree=f"{FOLDER}/")
