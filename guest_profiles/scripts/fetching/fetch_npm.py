"""fetch_npm.py REGISTRY SAMPLE [ATTACHED]...

Has npm fetch what a package, a repository or a script needs. npm never sees the sample itself, whose settings could
make it run code, and it can start neither a script nor git.
"""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import urllib.request

from fetching import FetchError, complain, digests_of, files_in, folder, reference, script_text, tell
from yarn_checksum import METHOD, yarn_checksum

NAME = r"(@[\w][\w.-]*/)?[\w][\w.-]*"
FROM_THE_REGISTRY = re.compile(rf"(npm:{NAME}@?)?(?!\.|~/)[\w .*^~<>=|+-]*")
IMPORTED = re.compile(rf"""(?:from|import|require)\s*\(?\s*["']({NAME})[/"']""")
FLAGS = ["--ignore-scripts", "--git=/bin/false", "--no-audit", "--no-fund", "--no-update-notifier", "--loglevel=error"]
FLAGS += ["--fetch-retries=1", "--fetch-retry-mintimeout=100", "--force", "--cache=cache"]


def as_digest(integrity):
    method, _, value = integrity.split()[-1].partition("-")
    return f"{method}:{base64.b64decode(value).hex()}"


def fetch_sample(registry, name, version, digests):
    with urllib.request.urlopen(f"{registry.rstrip('/')}/{name.replace('/', '%2f')}", timeout=60) as answer:
        release = json.load(answer).get("versions", {}).get(version)
    if release is None:
        raise FetchError(f"the mirror has no {name} {version}")
    with urllib.request.urlopen(release["dist"]["tarball"], timeout=60) as answer:
        content = answer.read()
    own = digests_of(content)
    methods = {digest.partition(":")[0] for digest in digests}
    own |= {yarn_checksum(method, name, content) for method in methods if METHOD.fullmatch(method)}
    if not digests <= own:
        raise FetchError(f"the mirror's {name} {version} has another digest than was asked for")
    with open(f"{folder('sample')}/package.tgz", "wb") as saved:
        saved.write(content)
    tell(name, version, f"sha512:{hashlib.sha512(content).hexdigest()}", is_the_sample=True)
    return saved.name


def of_script(text):
    built_in = subprocess.check_output(["node", "-p", "require('module').builtinModules.join(' ')"], text=True).split()
    return {found[0]: "*" for found in IMPORTED.findall(text) if found[0] not in built_in}


def needs(path):
    """Return the required and the optional dependencies. Only a repository needs its developers' tools."""
    if text := script_text(path):
        return of_script(text), {}
    declaring = files_in(path, r"([^/]+/)?package\.json")
    facts = json.loads(next(iter(declaring.values()), "{}"))
    unneeded = {name for name, how in (facts.get("peerDependenciesMeta") or {}).items() if how.get("optional")}
    peers = {name: wanted for name, wanted in (facts.get("peerDependencies") or {}).items() if name not in unneeded}
    tools = (facts.get("devDependencies") or {}) if os.environ.get("IS_SOURCE") else {}
    return peers | tools | (facts.get("dependencies") or {}), facts.get("optionalDependencies") or {}


def from_the_registry(needed, present):
    kept = {}
    for name, wanted in needed.items():
        if not (re.fullmatch(NAME, name) and FROM_THE_REGISTRY.fullmatch(str(wanted))) or re.search(
            r"\.t(ar|gz)", wanted
        ):
            complain(f"{name}: it is not to come from a registry")
        elif name not in present:
            kept[name] = wanted
    return kept


def names_in(attached):
    texts = (text for path in attached for text in files_in(path, r"[^/]+/package\.json").values())
    return {json.loads(text).get("name") for text in texts}


def main(registry, sample, *attached):
    if named := reference(sample):
        sample = fetch_sample(registry, *named)
    required, optional = (from_the_registry(needed, names_in(attached)) for needed in needs(sample))
    if not (required or optional):
        return
    os.chdir(folder("npm"))
    with open("package.json", "w") as file:
        json.dump({"dependencies": required, "optionalDependencies": optional}, file)
    done = subprocess.run(["npm", "install", f"--registry={registry}", *FLAGS], capture_output=True, text=True)
    if done.returncode:
        raise FetchError(" ".join(done.stderr.replace("npm ERR!", "").split()))
    with open("package-lock.json") as file:
        locked = json.load(file)["packages"]
    for location, facts in locked.items():
        if location and os.path.isdir(location) and "integrity" in facts:
            tell(
                facts.get("name") or location.rpartition("node_modules/")[2],
                facts["version"],
                as_digest(facts["integrity"]),
            )


try:
    main(*sys.argv[1:])
except (FetchError, OSError, ValueError, AttributeError, TypeError, KeyError) as error:
    complain(error)
