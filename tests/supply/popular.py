"""The most used packages of PyPI and npm, from the registries that the host's own installers use."""

import re
from urllib.parse import urljoin

import httpx
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

from tests.appliance import SAMPLES
from tests.supply.mirror import registries


def most_used():
    """Return their package URLs."""
    return re.findall(r"(?m)^pkg:.*", (SAMPLES / "popular_packages.txt").read_text())


def _get(url, accepted="*/*"):
    return httpx.get(url, headers={"Accept": accepted}, follow_redirects=True, timeout=120).raise_for_status()


def _python_file(name, version, platform):
    """Choose a wheel for a platform, or for this machine, if there is one, and otherwise the source."""
    listing = _get(f"{registries()['pypi']}{name}/", "text/html")
    links = re.findall(r'href="([^"]+)"[^>]*>([^<]+)<', listing.text)
    files = {
        file: urljoin(str(listing.url), link)
        for link, file in links
        if re.search(rf"-{re.escape(version)}(-|\.tar)", file)
    }
    wheels = [file for file in files if file.endswith(".whl") and parse_wheel_filename(file)[3] & set(sys_tags())]
    if platform:
        wheels = [file for file in files if file.endswith((f"{platform}.whl", "any.whl"))]
    file = max(wheels or [file for file in files if file.endswith(".tar.gz")])
    return file, files[file]


def download(url, folder, platform=""):
    """Save a package in a folder, and return its path. Nothing of it is run."""
    registry, name, version = re.fullmatch(r"pkg:(\w+)/(.+)@(.+)", url).groups()
    if registry == "pypi":
        file, address = _python_file(name, version, platform)
    else:
        file = f"{name.replace('/', '-')}-{version}.tgz"
        address = f"{registries()['npm']}{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
    (folder / file).write_bytes(_get(address).content)
    return folder / file
