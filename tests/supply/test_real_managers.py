"""What a lock file's members are, against what the real npm, Yarn and pip take from a mirror on loopback."""

import gzip
import io
import json
import os
import random
import runpy
import subprocess
import sys
import tarfile

import pytest

from blastcell.config.profiles import guest_script
from blastcell.config.settings import Limits
from blastcell.intake._lock_files import open_lock_file
from blastcell.platforms.locks import pins_in
from tests.builders.containers import as_wheel
from tests.supply import things
from tests.supply.mirror import Mirror

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def mirror():
    with Mirror() as running:
        running.origin = f"http://127.0.0.1:{running.server_port}"
        for name in ("pad", "other", "@scope/inner"):
            running.add_node(*things.node_package(name=name))
        running.add_node(*things.node_package(name="outer", dependencies={"@scope/inner": "^1"}))
        for name in ("first", "second"):
            running.add_python(f"{name}-1.0-py3-none-any.whl", as_wheel(name, {f"{name}.py": b""}))
        yield running


@pytest.fixture(scope="module")
def yarn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yarn")
    subprocess.run(["npm", "install", "--prefix", folder, "--ignore-scripts", "--silent", "yarn@1.22.22"], check=True)
    return folder / "node_modules/.bin/yarn"


def run(folder, *command):
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "PIP_CONFIG_FILE": os.devnull}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def lock_of_berry(version, folder, packages, **settings):
    """Return the lock file that the real Yarn 2 or later writes for these packages."""
    install = ["npm", "install", "--prefix", folder / "yarn", "--ignore-scripts", "--silent"]
    subprocess.run([*install, f"@yarnpkg/cli-dist@{version}"], check=True)
    (app := folder / "app").mkdir()
    wanted = {facts["name"]: facts["version"] for facts, _ in packages}
    (app / "package.json").write_text(json.dumps({"name": "app", "dependencies": wanted}))
    with Mirror() as mirror:
        mirror.origin = f"http://127.0.0.1:{mirror.server_port}"
        for package in packages:
            mirror.add_node(*package)
        settings |= {"npmRegistryServer": f"{mirror.origin}/npm", "unsafeHttpWhitelist": ["127.0.0.1"]}
        (app / ".yarnrc.yml").write_text(json.dumps(settings | {"enableTelemetry": False}))
        run(app, folder / "yarn/node_modules/.bin/yarn", "install")
    return (app / "yarn.lock").read_bytes()


def members_of(path):
    intake = open_lock_file(path.read_bytes(), Limits(), io.BytesIO(), ["127.0.0.1"])
    assert intake.identity.gaps == ()
    return {member.path for member in intake.members}


def installed_for_node(folder):
    facts = (json.loads(path.read_text()) for path in (folder / "node_modules").rglob("package.json"))
    return {f"{one['name']}@{one['version']}" for one in facts}


def project(folder, **facts):
    wanted = {"pad": "^1.0.0", "outer": "^1.0.0", "renamed": "npm:@scope/inner"}
    (folder / "package.json").write_text(
        json.dumps({"name": "app", "version": "1.0.0", "dependencies": wanted, **facts})
    )


@pytest.mark.parametrize("is_swapped", [False, True], ids=["as made", "swapped"])
@pytest.mark.parametrize("facts", [{}, {"bundleDependencies": ["pad"]}], ids=["plain", "bundled"])
def test_npm(mirror, tmp_path, facts, is_swapped):
    project(tmp_path, **facts)
    npm = ["npm", f"--registry={mirror.origin}/npm", "--ignore-scripts", "--no-audit", "--no-update-notifier"]
    run(tmp_path, *npm, "install", "--package-lock-only")
    path = tmp_path / "package-lock.json"
    if is_swapped:
        lock = json.loads(path.read_text())
        other = json.loads(mirror.site["/npm/other"])["versions"]["1.0.0"]["dist"]
        lock["packages"]["node_modules/pad"] |= {"resolved": other["tarball"], "integrity": other["integrity"]}
        path.write_text(json.dumps(lock))
    run(tmp_path, *npm, "ci")
    assert members_of(path) == installed_for_node(tmp_path)
    assert ("other@1.0.0" in members_of(path)) == is_swapped


@pytest.mark.parametrize("is_swapped", [False, True], ids=["as made", "swapped"])
def test_yarn(mirror, yarn, tmp_path, is_swapped):
    project(tmp_path)
    (tmp_path / ".yarnrc").write_text(f'registry "{mirror.origin}/npm"\ndisable-self-update-check true\n')
    run(tmp_path, yarn, "install", "--ignore-scripts", "--modules-folder=first", "--cache-folder=first-cache")
    path = tmp_path / "yarn.lock"
    if is_swapped:
        pad, other = (json.loads(mirror.site[f"/npm/{name}"])["versions"]["1.0.0"]["dist"] for name in ("pad", "other"))
        path.write_text(
            path.read_text().replace(pad["tarball"], other["tarball"]).replace(pad["integrity"], other["integrity"])
        )
    run(tmp_path, yarn, "install", "--ignore-scripts", "--frozen-lockfile", "--cache-folder=second-cache")
    assert members_of(path) == installed_for_node(tmp_path)
    assert ("other@1.0.0" in members_of(path)) == is_swapped


def package_of_odd_files():
    """Return a package with a link, and with noise around the size up to which Yarn stores it uncompressed."""
    chance = random.Random(1)
    files = {f"noise/{size}": chance.randbytes(size) for size in (1, 100, *range(8180, 8200), 16384, 300_000)}
    files["lib/é/long.js"] = " ".join(str(chance.randrange(5000)) for _ in range(200_000)).encode()
    facts, tarball = things.node_package(files, name="@odd/files")
    packed = io.BytesIO(gzip.decompress(tarball))
    with tarfile.open(fileobj=packed, mode="a") as archive:
        link = tarfile.TarInfo("package/link.js")
        link.type = tarfile.SYMTYPE
        link.linkname = "./" * 40 + "index.js"
        archive.addfile(link)
    return facts, gzip.compress(packed.getvalue())


@pytest.mark.parametrize(
    ("version", "level"),
    [("2.4.2", "mixed"), ("3.8.7", "mixed"), ("3.8.7", 0), ("3.8.7", 1), ("3.8.7", 6), ("3.8.7", 9), ("4.9.2", 0)],
)
def test_the_guests_script_makes_the_checksum_that_yarn_makes(tmp_path, version, level):
    facts, tarball = package_of_odd_files()
    (pin,) = pins_in(lock_of_berry(version, tmp_path, [(facts, tarball)], compressionLevel=level).decode())
    (digest,) = pin.digests
    yarn_checksum = runpy.run_path(guest_script("yarn_checksum.py"))["yarn_checksum"]
    assert yarn_checksum(digest.partition(":")[0], facts["name"], tarball) == digest


def test_pip(mirror, tmp_path):
    path = tmp_path / "requirements.txt"
    path.write_text(f"-i{mirror.origin}/pypi\nFirst (==1.0)  # a comment\n# not continued \\\nsec\\\nond[a]==1.0\n")
    run(tmp_path, sys.executable, "-m", "pip", "download", "--disable-pip-version-check", "-r", path, "-d", "taken")
    assert members_of(path) == {"@".join(one.name.split("-")[:2]) for one in (tmp_path / "taken").iterdir()}
