"""Damage to stored evidence and to a guest's image is found, and never gives `clean`."""

import json
import subprocess

import pytest

from tests.appliance import IMAGES, blocking
from tests.operations.test_doctor import doctor

pytestmark = pytest.mark.guest

WAITS = "echo started > /tmp/started; timeout 8 tail -f /dev/null"


@pytest.fixture
def own_image(appliance):
    """The root image, in a copy of the built guest that this test alone uses."""
    images = appliance.folder / "images"
    images.mkdir()
    built = [
        folder for pattern in ("image-debian-*", "agent-*", "snapshot-debian-*") for folder in IMAGES.glob(pattern)
    ]
    subprocess.run(["cp", "--archive", "--reflink=auto", *built, images], check=True)
    appliance.environment["BLASTCELL_IMAGES"] = str(images)
    yield max(images.glob("image-debian-*/root.img"), key=lambda path: path.stat().st_mtime)
    subprocess.run(["rm", "-r", images], check=True)


def flip_last_byte(path):
    with path.open("r+b") as file:
        file.seek(-1, 2)
        byte = file.read(1)[0]
        file.seek(-1, 2)
        file.write(bytes([byte ^ 1]))


def test_verify_and_rescoring_name_a_kept_file_that_was_emptied(appliance):
    report = appliance.analyze("printf '%s%s' '$EICAR-' 'STANDARD-ANTIVIRUS-TEST-FILE!$' > /tmp/a")
    assert report["verdict"] == "malicious"
    assert appliance.run("verify").stdout == "Checked 1 analysis: 0 damaged.\n"

    digest = next(file["sha256"] for file in report["files"] if file["path"] == "/tmp/a")
    (appliance.evidence(report) / "files" / digest).write_bytes(b"")
    verified = appliance.run("verify", report["id"])
    assert verified.returncode == 1
    assert digest in verified.stdout
    appliance.run("rescore", report["id"])
    rescored = json.loads(appliance.run("report", report["id"], "--format", "json").stdout)
    assert rescored["verdict"] != "clean"
    assert digest in blocking(rescored)["evidence_damaged"]
    assert appliance.run("verify", 99).returncode == 2


@pytest.mark.full
def test_a_damaged_image_spoils_the_run_under_way_and_is_not_served_again(appliance, own_image):
    run = appliance.start("analyze", appliance.sample(WAITS), "--json")
    appliance.wait_for_content(b"started\n")
    flip_last_byte(own_image)
    report = json.loads(run.communicate()[0])
    assert list(blocking(report)) == ["image_damaged"]

    refused = appliance.run("analyze", appliance.sample("echo hello"))
    assert refused.returncode == 3
    assert "does not match its digests" in refused.stderr

    next(appliance.evidence(report).glob("*.bait")).unlink()
    _, states = doctor(appliance)
    assert states["images (debian)"] == "failed"
    assert states["evidence"] == "failed"
