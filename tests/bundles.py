"""Bundles for tests to install."""

import hashlib
import re
import shutil
from pathlib import Path

from blastcell.operations.signing import SIGNATURE_BYTES, append_signature, load_signing_key
from tests.appliance import SAMPLES

MANUAL = Path(__file__).parents[1] / "docs/install.md"


def signing_key(appliance):
    return appliance.home / "signing/key.pem"


def altered(bundle, to, key):
    """Another release, as it were: a comment is added, and its checksum and signature are made again."""
    body = b"# Altered.\n" + bundle.read_bytes().split(b"\n", 2)[2][:-SIGNATURE_BYTES]
    with to.open("w+b", buffering=0) as file:
        file.write(f"#!/bin/sh\nwhole={hashlib.sha256(body).hexdigest()}\n".encode())
        file.write(body)
        append_signature(file, load_signing_key(key))


def fill_media(appliance, folder):
    """With `whole`, its key `whole.pub`, `newer` and the dropper."""
    folder.mkdir()
    done = appliance.run("bundle", folder / "whole")
    assert done.returncode == 0, done.stderr
    altered(folder / "whole", folder / "newer", signing_key(appliance))
    shutil.copy(SAMPLES / "dropper.sh", folder)


def uninstall_commands():
    """As the manual gives them."""
    section = MANUAL.read_text().partition("## Uninstalling")[2].partition("\n## ")[0]
    return "\n".join(re.findall(r"^    (.*)", section, re.MULTILINE)).replace("sudo ", "")
