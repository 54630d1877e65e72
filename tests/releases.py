"""The releases whose data must open, from the git history."""

import subprocess
from pathlib import Path

RELEASES = {"version 1": "b10dcc3", "version 2": "1cff94e"}
CHECKOUT = Path(__file__).parents[1]


def check_out(commit, folder):
    archive = subprocess.run(["git", "-c", "safe.directory=*", "archive", commit], cwd=CHECKOUT, capture_output=True)
    assert archive.returncode == 0, f"This test needs the history back to {commit}: {archive.stderr}"
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder
