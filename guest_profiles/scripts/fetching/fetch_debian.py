"""fetch_debian.py MIRROR SAMPLE [ATTACHED]...

Has apt download what a Debian package needs and the guest lacks. apt checks the mirror's signature against
Debian's keys, and against the admin's if there is one.
"""

import glob
import hashlib
import os
import platform
import subprocess
import sys

from fetching import FetchError, complain, folder, tell
from steps import HERE

DEBIANS_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"
ADMINS_KEY = f"{HERE}/debian-key.asc"


def ask(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise FetchError(" ".join((done.stdout[-200:] + done.stderr).split())[-300:])
    return done.stdout


def field(package, form):
    return ask("dpkg-deb", "--show", f"--showformat={form}", package)


def main(mirror, sample, *attached):
    present = {field(package, "${Package}") for package in attached}
    needs = [need.strip() for need in field(sample, "${Pre-Depends},${Depends}").split(",") if need.strip()]
    needs = [need for need in needs if need.split()[0] not in present]
    if not needs:
        return
    os.chdir(folder("debian"))
    for name in ("lists/partial", "archives/partial", "none"):
        os.makedirs(name)
    keys = ",".join(path for path in (DEBIANS_KEYS, ADMINS_KEY) if os.path.getsize(path))
    with open("sources.list", "w") as file:
        file.write(f"deb [signed-by={keys}] {mirror} {platform.freedesktop_os_release()['VERSION_CODENAME']} main\n")
    here = os.getcwd()
    locations = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "none", "State::Lists": "lists", "Cache": ""}
    apt = ["apt-get", "--quiet", "--yes", "-oDebug::NoLocking=1", "-oAcquire::Languages=none"]
    apt += [f"-oDir::{name}={here}/{location}" for name, location in locations.items()]
    apt += ["-oDir::Cache::pkgcache=cache.bin", f"-oAcquire::https::CaInfo={os.environ['SSL_CERT_FILE']}"]
    satisfying = ["satisfy", "--download-only", "--no-install-recommends", "--", *needs]
    if subprocess.run([*apt, "--simulate", *satisfying], capture_output=True).returncode == 0:
        return  # The guest has it all.
    ask(*apt, "--error-on=any", "update")
    ask(*apt, *satisfying)
    for package in sorted(glob.glob("archives/*.deb")):
        with open(package, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        tell(*field(package, "${Package} ${Version}").split(), f"sha256:{digest}")


try:
    main(*sys.argv[1:])
except (FetchError, OSError) as error:
    complain(error)
