"""The README's first command, on a fresh Debian 13."""

import shutil
import ssl

import pytest

from tests.checkout import copy_sources
from tests.debian import Debian

pytestmark = [pytest.mark.guest, pytest.mark.full]


def test_a_checkout_sets_itself_up_once_and_convicts_the_dropper(tmp_path):
    media = copy_sources(tmp_path / "media")
    shutil.copy(ssl.get_default_verify_paths().cafile, media / "authorities.pem")  # A mirror may have its own.
    run = "cd /root && PIP_CERT=/media/authorities.pem /media/scripts/run"
    with Debian(tmp_path, "trixie", media, online=True) as host:
        assert "MALICIOUS" in host.output(f"{run} analyze /media/tests/samples/dropper.sh")
        second_start = host.output(f"{run} doctor")
    assert "Installing" not in second_start
    assert "failed" not in second_start
