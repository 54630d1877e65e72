"""Run by a release's Python as it starts, so that libraries are looked for in the userland, not on the host."""

import ctypes.util
import glob
import os
import sys


def _find_library(name: str) -> str | None:
    found = glob.glob(f"lib{name}.so.*", root_dir=f"{sys.base_prefix}/lib/x86_64-linux-gnu")
    return min(found, key=len, default=None)


ctypes.util.find_library = _find_library
os.environ.pop("BLASTCELL_ARGV0", None)
