"""What tells two builds of one version apart."""

import hashlib
from functools import cache
from pathlib import Path

from blastcell.version import VERSION

# An installation has these inside the package, and a checkout has them beside it.
_BESIDE = ("web", "rules", "guest_profiles")


def digest_of_source(package: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        name = path.relative_to(package)
        if name.parts[0] not in _BESIDE:
            digest.update(name.as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]


@cache
def build() -> str:
    """Return the version with a digest of the source, such as 1.2.0+0a1b2c3d4e5f."""
    return f"{VERSION}+{digest_of_source(Path(__file__).parent)}"
