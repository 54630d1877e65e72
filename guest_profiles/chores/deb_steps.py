"""Lists the steps of trying a Debian package, as blastcell/running/_phases.py reads them.

deb_steps.py PACKAGE [DEPENDENCY]...    how to install it
deb_steps.py --installed PACKAGE        what it then offers to run
"""

import os
import re
import subprocess
import sys

from steps import fetched, list_again, say

DPKG = ["/usr/bin/dpkg", "--install", "--force-depends", "--force-confnew", "--force-unsafe-io", "--no-triggers"]


def ask(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def before(package, *attached):
    dependencies = [*fetched("debian/archives/*.deb"), *attached]
    if dependencies:
        say(phase="dependencies", argv=[*DPKG, *dependencies], role="tool", check="succeeds")
    say(phase="install", argv=[*DPKG, package], role="tool", check="succeeds")
    list_again("--installed", package)


def after(package):
    name, _, needs = ask("dpkg-deb", "--show", "--showformat=${Package} ${Pre-Depends},${Depends}", package).partition(
        " "
    )
    present = set(re.findall(r"[\w.+-]+", ask("dpkg-query", "--show", "--showformat=${Package} ${Provides} ")))
    for need in filter(str.strip, needs.split(",")):
        if not present & set(re.findall(r"(?:^|\|)\s*([\w.+-]+)", need)):
            say(missing=need.strip())
    for path in ask("dpkg-query", "--listfiles", name).splitlines():
        is_program = os.path.isfile(path) and os.access(path, os.X_OK)
        if is_program and (re.search(r"/(s?bin|games)/[^/]+$", path) or path.startswith("/opt/")) and ".so" not in path:
            say(phase="entry point", argv=[path])


if sys.argv[1] == "--installed":
    after(sys.argv[2])
else:
    before(*sys.argv[1:])
