"""fetch_pypi.py INDEX SAMPLE [ATTACHED]...

Fetches what a package, a repository or a script needs from a simple index. pip cannot, since it runs a source package
to learn that. The newest version that fits is taken, and taken again if a later requirement rules it out.
"""

import ast
import collections
import configparser
import email
import hashlib
import html.parser
import os
import platform
import re
import sys
import tomllib
import urllib.request
from urllib.parse import unquote, urldefrag, urljoin

sys.path.append("/usr/lib/python3/dist-packages")

from fetching import FetchError, complain, files_in, folder, reference, script_text, tell
from packaging import tags
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename

MAX_PACKAGES = 500
DECLARING = (
    r"([^/]+/)?(METADATA|PKG-INFO|pyproject\.toml|setup\.(py|cfg)|requirements\.txt|(src/)?[^/]+-info/requires\.txt)"
)
RANKS = {tag: -rank for rank, tag in enumerate(tags.sys_tags())}
File = collections.namedtuple("File", "version is_a_wheel rank name url digest")


class Links(html.parser.HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        if tag == "a":
            self.found.append(dict(attributes))


def as_file(page_url, link):
    """Raises ValueError unless this guest could install it."""
    url, fragment = urldefrag(urljoin(page_url, link.get("href") or ""))
    name = os.path.basename(unquote(url.partition("?")[0]))
    if platform.python_version() not in SpecifierSet(link.get("data-requires-python") or ""):
        raise ValueError
    if not name.endswith(".whl"):
        return File(parse_sdist_filename(name)[1], False, 0, name, url, fragment.replace("=", ":"))
    _, version, _, offered = parse_wheel_filename(name)
    return File(
        version, True, max(RANKS[tag] for tag in offered if tag in RANKS), name, url, fragment.replace("=", ":")
    )


def candidates(index, name, wanted):
    """The best first. It is slow to parse thousands of links, so those of other systems are left out by their look."""
    request = urllib.request.Request(f"{index.rstrip('/')}/{name}/", headers={"Accept": "text/html"})
    with urllib.request.urlopen(request, timeout=60) as page:
        anchors = re.findall(r"<a\s[^<]*", page.read().decode(errors="replace"))
    ours = (
        one
        for one in anchors
        if ".whl" not in one or re.search(r"-any\.whl|-(cp311|abi3|none)-manylinux\S*x86_64", one)
    )
    is_pinned = any(one.operator in ("==", "===") for one in wanted)
    files = []
    for link in Links("".join(ours)).found:
        try:
            files += [as_file(page.url, link)] if is_pinned or "data-yanked" not in link else []
        except ValueError:
            continue
    fitting = set(wanted.filter({file.version for file in files}))
    return sorted((file for file in files if file.version in fitting), reverse=True)


def download(file, into):
    """Its path and its digest."""
    with urllib.request.urlopen(file.url, timeout=60) as answer:
        content = answer.read()
    digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
    if file.digest.startswith("sha256:") and digest != file.digest:
        raise FetchError(f"{file.name} is not what the index says it is")
    with open(f"{into}/{file.name}", "wb") as saved:
        saved.write(content)
    return saved.name, digest


def of_setup_script(text):
    """Only what it writes out as a list."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.keyword) and node.arg in ("install_requires", "setup_requires"):
            yield from (one.value for one in getattr(node.value, "elts", ()) if isinstance(one, ast.Constant))


def declared(name, text):
    if name.endswith(("METADATA", "PKG-INFO")):
        return email.message_from_string(text).get_all("Requires-Dist", [])
    if name.endswith(".toml"):
        project = tomllib.loads(text)
        return project.get("build-system", {}).get("requires", []) + project.get("project", {}).get("dependencies", [])
    if name.endswith(".py"):
        return list(of_setup_script(text))
    if name.endswith(".cfg"):
        (settings := configparser.RawConfigParser(strict=False)).read_string(text)
        return settings.get("options", "install_requires", fallback="").splitlines()
    return [re.sub(r"\s+(#|--|\\).*", "", line) for line in f"\n{text}".partition("\n[")[0].splitlines()]


def of_script(text):
    """Those of its inline metadata, and the SDK that an MCP server imports."""
    block = re.search(r"(?m)^# /// script$((?:\n#.*)+?)\n# ///$", text)
    listed = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", []) if block else []
    uses_the_first_sdk = "mcp.server.fastmcp" in text  # The second has no such module.
    return (
        listed + re.findall(r"(?m)^(?:from|import) ((?:fast)?mcp)\b", text) + (["mcp<2"] if uses_the_first_sdk else [])
    )


def requirements(path, extras=()):
    lines = of_script(script_text(path))
    declaring = files_in(path, r"[^/]+\.dist-info/METADATA" if path.endswith(".whl") else DECLARING)
    has_metadata = any(name.endswith("PKG-INFO") for name in declaring)
    for name, text in declaring.items():
        if not (has_metadata and name.endswith("requirements.txt")):  # In a package, that is for its developers.
            try:
                lines += declared(name, text)
            except (ValueError, SyntaxError, configparser.Error):
                continue
    for line in lines:
        try:
            needed = Requirement(str(line).strip())
        except InvalidRequirement:
            continue
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield needed


def fetch_sample(index, name, version, digests):
    files = candidates(index, canonicalize_name(name), SpecifierSet(f"=={version}"))
    if not files:
        raise FetchError(f"the mirror has no {name} {version} for this guest")
    file = next((file for file in files if file.digest in digests), files[0])
    path, digest = download(file, folder("sample"))
    if digests and digest not in digests:
        os.remove(path)
        raise FetchError(f"the mirror's {file.name} has another digest than was asked for")
    tell(name, version, digest, is_the_sample=True)
    return path


class Resolver:
    def __init__(self, index, present):
        self.index = index
        self.present = present
        self.wanted = collections.defaultdict(SpecifierSet)
        self.chosen = {}  # by name: the version, the path and the digest
        self.followed = set()

    def choose(self, name):
        files = candidates(self.index, name, self.wanted[name])
        if not files:
            raise FetchError("the mirror has no such version for this guest")
        if name in self.chosen:
            os.remove(self.chosen.pop(name)[1])
        self.chosen[name] = (files[0].version, *download(files[0], folder("pypi")))

    def add(self, needed):
        """Return what it needs in turn, unless that is known."""
        name = canonicalize_name(needed.name)
        if name in self.present:
            return []
        if needed.url or len(self.chosen) >= MAX_PACKAGES:
            raise FetchError("it is not to come from an index" if needed.url else f"{MAX_PACKAGES} are the most")
        self.wanted[name] &= needed.specifier
        if name not in self.chosen or not self.wanted[name].contains(self.chosen[name][0], prereleases=True):
            self.choose(name)
        path = self.chosen[name][1]
        is_new = (path, frozenset(needed.extras)) not in self.followed
        self.followed.add((path, frozenset(needed.extras)))
        return list(requirements(path, needed.extras)) if is_new else []


def name_of(path):
    return canonicalize_name(re.split(r"-\d", os.path.basename(path))[0])


def main(index, sample, *attached):
    if named := reference(sample):
        sample = fetch_sample(index, *named)
    resolver = Resolver(index, {name_of(path) for path in attached})
    waiting = [needed for path in (sample, *attached) for needed in requirements(path)]
    while waiting:
        needed = waiting.pop(0)
        try:
            waiting += resolver.add(needed)
        except (FetchError, OSError) as error:
            complain(f"{needed.name}{needed.specifier}: {error}")
    for name, (version, _, digest) in sorted(resolver.chosen.items()):
        tell(name, str(version), digest)


try:
    main(*sys.argv[1:])
except (FetchError, OSError, ValueError) as error:
    complain(error)
