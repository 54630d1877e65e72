"""What is taken for which kind, and reading lock files. No guest is needed."""

import contextlib
import io
import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blastcell.config.settings import Limits
from blastcell.intake._examine import take_in
from blastcell.intake._identifying._pickles import is_pickle
from blastcell.intake._identifying.identify import identify
from blastcell.intake._lock_files import open_lock_file
from blastcell.model.intake import TakeIn
from blastcell.model.job import is_package_url
from blastcell.platforms.locks import DamagedLockError, pins_in
from tests.builders.containers import as_tar, as_tgz, as_zip
from tests.supply import things

SHA = "ab" * 32
SIX = f"pkg:pypi/six@1.16.0?checksum=sha256:{SHA}"
SCOPED = "pkg:npm/%40a/b@1.2.3?checksum=sha512:000102"
INTEGRITY = "sha512-AAEC"
TARBALL = "https://registry.example/@a/b/-/b-1.2.3.tgz"
NODE_ENTRY = {"version": "1.2.3", "resolved": TARBALL, "integrity": INTEGRITY}
LOCKS = {
    "pip": (
        f"# Made by a tool\n--index-url https://a.example/\nSix==1.16.0 ; os_name != 'nt' \\\n  --hash=sha256:{SHA}\n",
        SIX,
    ),
    "poetry": (
        f'[[package]]\nname = "six"\nversion = "1.16.0"\npython-versions = "*"\nfiles = [{{hash = "sha256:{SHA}"}}]\n',
        SIX,
    ),
    "uv": (
        'requires-python = ">=3"\n[[package]]\nname = "own"\nversion = "1"\nsource = {editable = "."}\n'
        f'[[package]]\nname = "six"\nversion = "1.16.0"\n'
        f'source = {{registry = "a"}}\nsdist = {{hash = "sha256:{SHA}"}}\n',
        SIX,
    ),
    "pylock": (
        f'lock-version = "1.0"\n[[packages]]\nname = "six"\nversion = "1.16.0"\n'
        f'wheels = [{{hashes = {{sha256 = "{SHA}"}}}}]\n',
        SIX,
    ),
    "pipenv": (
        json.dumps(
            {"_meta": {"pipfile-spec": 6}, "default": {"six": {"version": "==1.16.0", "hashes": [f"sha256:{SHA}"]}}}
        ),
        SIX,
    ),
    "npm 1": (json.dumps({"lockfileVersion": 1, "dependencies": {"@a/b": NODE_ENTRY}}, indent=2), SCOPED),
    "npm 3": (
        json.dumps(
            {"lockfileVersion": 3, "packages": {"": {}, "node_modules/alias": NODE_ENTRY | {"name": "@a/b"}}}, indent=2
        ),
        SCOPED,
    ),
    "yarn 1": (
        f'# yarn lockfile v1\n\n"@a/b@^1", "@a/b@^1.2":\n  version "1.2.3"\n'
        f'  resolved "{TARBALL}#ab"\n  integrity {INTEGRITY}\n',
        SCOPED,
    ),
    "yarn 4": (
        '__metadata:\n  version: 8\n\n"@a/b@npm:^1":\n  version: 1.2.3\n  resolution: "@a/b@npm:1.2.3"\n',
        SCOPED.partition("?")[0],
    ),
    "pnpm": (
        f"lockfileVersion: '9.0'\n\npackages:\n\n  '@a/b@1.2.3':\n    resolution: {{integrity: {INTEGRITY}}}\n",
        SCOPED,
    ),
}
SAVED = {
    "as made": str.encode,
    "with spaces left": lambda text: text.replace("\n", " \n").encode(),
    "by Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}
PROJECT = {"a/pyproject.toml": b"", "a/.gitignore": b""}
SAMPLES = [
    (things.image({"a": {"b": b""}}), "image"),
    (things.image({"a": {"b": b""}}, oci=True), "image"),
    (things.vsix(""), "vsix"),
    (things.browser_extension({}), "extension"),
    (b"Cr24\3\0\0\0\0\0\0\0" + things.browser_extension({}), "extension"),
    (as_zip({"manifest.json": b'{"name": "A web app"}', "run.sh": b"#!/bin/sh"}), "unpack"),
    (things.browser_extension({"Invoice.lnk": b""}), "unpack"),
    (things.browser_extension({"[Content_Types].xml": b"", ".git/HEAD": b""}), None),
    (as_zip({"META-INF/MANIFEST.MF": b"", "A.class": b"", ".envrc": b""}), "jar"),
    (things.mcp_server(), "mcp"),
    (things.mcp_server().replace(b"\n", b"\r\n"), "mcp"),
    (b"from mcp.server.fastmcp import FastMCP\nFastMCP('a').run()\n", "mcp-python"),
    (b"import { Server } from '@modelcontextprotocol/sdk/server/index.js';\n", "mcp-node"),
    (b"import sys\nfrom mcp.client.stdio import stdio_client\nprint(sys.argv)\n", "python"),
    *((pickle.dumps(range(3), protocol), "pickle") for protocol in range(6)),
    (b"\x93NUMPY\1\0\x20\0{'descr': '|O'}\n" + pickle.dumps([]), "pickle"),
    (as_zip({"model/data.pkl": pickle.dumps([]), "model/run.sh": b"#!/bin/sh"}), "unpack"),
    (b"cat a\nrm b\n", "bash"),
    (as_tar({"metadata.gz": b"", "data.tar.gz": b""}), "gem"),
    (as_zip({"a/Makefile": b"", "a/.gitignore": b"", "__MACOSX/a/._Makefile": b""}), "repository"),
    (as_tgz({".git/HEAD": b""}), "repository"),
    (as_zip(PROJECT), "pip"),
    (as_zip(PROJECT | {"a/.vscode/tasks.json": b""}), "repository"),
    (as_zip(PROJECT | {"a/.vscode/tasks.json": b"", "a/PKG-INFO": b""}), "pip"),
    (as_zip({"Makefile": b"", "run.sh": b"#!/bin/sh"}), "unpack"),
    (f"{SIX}\r\n".encode("utf-8-sig"), "pip"),
    (SCOPED.encode(), "npm"),
    (b"pkg:cargo/a@1.0.0", None),
]


@pytest.mark.parametrize(("content", "launcher"), SAMPLES, ids=[str(launcher) for _, launcher in SAMPLES])
def test_each_is_taken_for_its_kind(content, launcher):
    identity, _ = identify(content)
    assert identity.launcher == launcher
    assert identity.gaps == ()


def opened(content, **limits):
    assert take_in(content, TakeIn("any name"), io.BytesIO()).identity.type == "lock file"
    intake = open_lock_file(content, Limits(**limits), output := io.BytesIO())
    return intake, output.getvalue().decode()


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("maker", LOCKS)
def test_a_lock_file_gives_its_pins_however_it_was_saved(maker, saved):
    text, url = LOCKS[maker]
    intake, members = opened(SAVED[saved](text))
    assert members == url
    assert intake.identity.gaps == ()


def test_what_is_not_pinned_or_is_past_the_limit_is_named():
    intake, members = opened(b"a==1\nb>=2\nc==3\nA==1\n-r more.txt\nd @ git+https://git.example/d\n", lock_packages=1)
    assert members == "pkg:pypi/a@1"
    assert "b, -r more.txt, d" in intake.identity.gaps[0].message.replace(" and ", ", ")
    assert "limits.lock_packages" in intake.identity.gaps[1].message


@pytest.mark.parametrize("maker", ["npm 3", "poetry", "yarn 1", "pnpm"])
def test_a_lock_file_with_a_conflict_names_the_line(maker):
    intake, _ = opened(LOCKS[maker][0].replace("\n", "\n<<<<<<< HEAD\n", 1).encode())
    assert "line 2" in intake.identity.gaps[0].message


@pytest.mark.parametrize("text", ["a==1\nrm -rf /\n", "reboot\n", '[[package]]\nname = "a"\nversion = "1"\n', "{}"])
def test_other_text_is_no_lock_file(text):
    assert pins_in(text) == []


@given(
    st.sampled_from([text for text, _ in LOCKS.values()]), st.integers(0, 300), st.integers(0, 9), st.text(max_size=9)
)
def test_a_damaged_lock_file_gives_only_sound_package_urls(text, at, length, inserted):
    with contextlib.suppress(DamagedLockError):
        pins = pins_in(text[:at] + inserted + text[at + length :])
        assert all(is_package_url(pin.url()) for pin in pins if pin.is_exact)


@given(st.binary(max_size=60), st.integers(2, 5))
def test_whatever_follows_a_call_it_is_a_pickle(rest, protocol):
    assert is_pickle(bytes([0x80, protocol]) + b"cos\ngetpid\n)R" + rest)
    assert is_pickle(b"cos\ngetpid\n)R" + rest)
