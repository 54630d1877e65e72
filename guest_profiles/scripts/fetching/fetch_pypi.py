"""fetch_pypi.py INDEX SAMPLE [ATTACHED]...

Has pip fetch what a package, a repository or a script needs from a simple index.
"""

import hashlib
import logging
import os
import re
import sys
import tarfile
import zipfile

sys.path.append("/usr/lib/python3/dist-packages")

import pip_without_building
from fetching import FetchError, complain, digests_of, folder, reference, tell
from other_files import OtherFiles
from pip._internal.exceptions import PipError
from pip._internal.index.collector import parse_links
from pip._internal.models.link import Link
from pip._vendor.packaging.specifiers import SpecifierSet
from pip._vendor.packaging.utils import canonicalize_name
from python_needs import requirements
from steps import fetched

MAX_OTHER_BYTES = 512 << 20
NAME_AND_VERSION = re.compile(r"(.+?)-(\d[^-]*?)(-.*\.whl|\.tar(\.\w+)?|\.t\w+z|\.zip)")


def download(pip, link):
    answer = pip.session.get(link.url_without_fragment, headers={"Accept-Encoding": "identity"})
    answer.raise_for_status()
    if link.hash_name == "sha256" and hashlib.sha256(answer.content).hexdigest() != link.hash:
        raise FetchError(f"{link.filename} is not what the index says it is")
    return answer.content


def may_be_among(link, digests):
    """Tell whether a lock file allows a file, as far as the index's own digest shows."""
    if not digests or link.hash_name != "sha256" or not all(one.startswith("sha256:") for one in digests):
        return True
    return f"sha256:{link.hash}" in digests


def pick(pip, name, version, digests):
    """Return the link and the content of the file that pip would install."""
    found = pip.finder.find_best_candidate(name, SpecifierSet(f"=={version}"))
    best_first = [candidate.link for candidate in found.iter_applicable()][::-1]
    if not best_first:
        raise FetchError(f"the mirror has no {name} {version} for this guest")
    for link in best_first:
        if may_be_among(link, digests):
            content = download(pip, link)
            if not digests or digests & digests_of(content):
                return link, content
    raise FetchError(f"the mirror's {best_first[0].filename} has another digest than was asked for")


def files_of(pip, index, name, version):
    """List the links to all files of a version, for whatever system."""
    page = pip.finder._link_collector.fetch_response(Link(f"{index.rstrip('/')}/{canonicalize_name(name)}/"))
    wanted = SpecifierSet(f"=={version}", prereleases=True)
    named = ((link, NAME_AND_VERSION.fullmatch(link.filename)) for link in parse_links(page))
    return [link for link, found in named if found and wanted.contains(found[2])]


def read_the_others(pip, links, picked, content, digests):
    """Read each other file that could be installed elsewhere, and report what stays unexamined."""
    others = OtherFiles(picked.filename, content)
    unseen = digests - digests_of(content)
    room = MAX_OTHER_BYTES
    differing = []
    for link in (one for one in links if one.filename != picked.filename and may_be_among(one, digests)):
        if room < 0:
            raise FetchError(f"its other files have over {MAX_OTHER_BYTES >> 20} MiB, so some were not read")
        other = download(pip, link)
        room -= len(other)
        own = digests_of(other, {digest.partition(":")[0] for digest in digests})
        if not digests or digests & own:
            unseen -= own
            unrun = others.read(link.filename, other)
            if unrun and link.is_wheel:
                differing.append(f"{link.filename} has code that was only scanned, since another file ran: {unrun[0]}")
    for problem in differing[:1]:
        complain(problem)
    if unseen:
        complain(f"the lock file also allows a file that the mirror does not have: {min(unseen)}")


def fetch_sample(pip, index, name, version, digests):
    link, content = pick(pip, name, version, digests)
    path = f"{folder('sample')}/{os.path.basename(link.filename)}"
    with open(path, "wb") as saved:
        saved.write(content)
    tell(name, version, f"sha256:{hashlib.sha256(content).hexdigest()}", is_the_sample=True)
    try:
        read_the_others(pip, files_of(pip, index, name, version), link, content, digests)
    except (FetchError, OSError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        complain(f"not every file of {name} {version} was read: {error}")
    return path


def name_of(path):
    return canonicalize_name(re.split(r"-\d", os.path.basename(path))[0])


def applies(needed):
    """Tell whether a requirement counts here. One on a URL always does, so that it is reported as not fetched."""
    return bool(needed.url) or not needed.marker or needed.marker.evaluate({"extra": ""})


def main(index, sample, *attached):
    logging.disable()
    pip = pip_without_building.Pip(index)
    if named := reference(sample):
        sample = fetch_sample(pip, index, *named)
    pip_without_building.left_out.update(map(name_of, attached))
    needs = [needed for path in (sample, *attached) for needed in requirements(path) if applies(needed)]
    for needed in needs:
        needed.marker = None
    pip.download(needs)
    for path in fetched("pypi/*"):
        with open(path, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        tell(name_of(path), NAME_AND_VERSION.fullmatch(os.path.basename(path))[2], f"sha256:{digest}")


try:
    main(*sys.argv[1:])
except (FetchError, PipError, OSError, ValueError) as error:
    complain(error)
