"""The files of this checkout, without what building and running have left in it."""

import shutil
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]


def sources():
    listed = subprocess.check_output(
        ["git", "-c", "safe.directory=*", "ls-files", "-co", "--exclude-standard"], cwd=CHECKOUT, text=True
    )
    return [name for name in listed.splitlines() if (CHECKOUT / name).exists()]


def copy_sources(folder):
    for name in sources():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, folder / name)
    return folder
