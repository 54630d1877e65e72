"""On bundles of rules, which are small. A whole one has the same script and signature."""

import subprocess

import pytest

from blastcell.model.errors import BadInputError
from blastcell.operations.signing import ensure_signing_key, require_signature
from tests.appliance import Appliance
from tests.bundles import altered, signing_key

pytestmark = pytest.mark.root


@pytest.fixture(scope="module")
def maker(tmp_path_factory):
    maker = Appliance(tmp_path_factory.mktemp("maker"))
    done = maker.run("bundle", "--rules-only", maker.folder / "rules")
    assert done.returncode == 0, done.stderr
    return maker


def check(bundle, key):
    return subprocess.run(["sh", bundle, "--check", "--key", key], capture_output=True, text=True)


def test_the_makers_key_is_private_and_verifies_its_bundles(maker):
    assert signing_key(maker).stat().st_mode & 0o077 == 0
    done = check(maker.folder / "rules", maker.folder / "rules.pub")
    assert done.returncode == 0, done.stderr
    assert "It is signed by the key" in done.stderr
    with (maker.folder / "rules").open("rb") as bundle:
        require_signature(bundle, maker.folder / "rules.pub")


def test_a_bundle_that_someone_else_altered_is_refused(maker, tmp_path):
    altered(maker.folder / "rules", tmp_path / "forged", ensure_signing_key(tmp_path / "other"))
    done = check(tmp_path / "forged", maker.folder / "rules.pub")
    assert done.returncode == 2
    assert "not signed by the key" in done.stderr
    for content in ((tmp_path / "forged").read_bytes(), b"#!/bin/sh\n", b""):
        (tmp_path / "forged").write_bytes(content)
        with (tmp_path / "forged").open("rb") as bundle, pytest.raises(BadInputError, match="not signed by the key"):
            require_signature(bundle, maker.folder / "rules.pub")


def test_a_key_that_was_carried_through_windows_still_works(maker, tmp_path):
    key = tmp_path / "key.txt"
    key.write_bytes(b"\xef\xbb\xbf" + (maker.folder / "rules.pub").read_bytes().replace(b"\n", b"\r\n"))
    assert check(maker.folder / "rules", key).returncode == 0
    with (maker.folder / "rules").open("rb") as bundle:
        require_signature(bundle, key)


def test_a_wrong_key_file_is_named(maker):
    assert "not a public key" in check(maker.folder / "rules", signing_key(maker)).stderr
    assert "--key needs" in check(maker.folder / "rules", maker.folder / "missing").stderr
    done = maker.run("bundle", "--rules-only", maker.folder / "other", "--signing-key", maker.folder / "rules.pub")
    assert done.returncode == 2
    assert "private RSA key" in done.stderr
