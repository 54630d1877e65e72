"""First starts on a machine that has no core to spare."""

import shutil
import subprocess

import pytest

from blastcell.config.settings import Home
from blastcell.guest.debian.agent_build import agent_folder
from blastcell.guest.debian.image import image_folder
from tests.appliance import IMAGES

pytestmark = [pytest.mark.guest, pytest.mark.lab]


@pytest.fixture
def busy_loops():
    loops = [subprocess.Popen(["timeout", "3600", "sh", "-c", "while :; do :; done"]) for _ in range(2)]
    yield
    for loop in loops:
        loop.terminate()
        loop.wait()


def test_ten_first_snapshots_in_a_row_succeed(appliance, busy_loops):
    images = appliance.folder / "images"
    images.mkdir()
    built = (image_folder(Home(appliance.home, IMAGES), "debian"), agent_folder(IMAGES))
    subprocess.run(["cp", "-r", "--sparse=always", *built, images], check=True)
    appliance.environment["BLASTCELL_IMAGES"] = str(images)
    for _ in range(10):
        done = appliance.run("guest", "build")
        assert done.returncode == 0, done.stderr
        (snapshot,) = images.glob("snapshot-*")
        shutil.rmtree(snapshot)
    shutil.rmtree(images)
