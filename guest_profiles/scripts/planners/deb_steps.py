"""Lists the steps of trying a Debian package, as blastcell/running/phases.py reads them.

deb_steps.py PACKAGE [DEPENDENCY]...    how to install it
deb_steps.py --installed PACKAGE        what it then offers to run
"""

import os
import re
import subprocess
import sys

from steps import emit, fetched, list_again

DPKG = ["/usr/bin/dpkg", "--install", "--force-depends", "--force-confnew", "--force-unsafe-io", "--no-triggers"]


def ask(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def files_of_installed_versions(packages):
    """List the programs and libraries that the guest has from packages of the same names."""
    names = [ask("dpkg-deb", "--show", "--showformat=${Package}", package) for package in packages]
    # It fails for a package that is not installed, and still lists the others.
    listing = subprocess.run(["dpkg-query", "--listfiles", *names], capture_output=True, text=True, check=False).stdout
    paths = [path for path in listing.splitlines() if re.match(r"(/usr)?/(s?bin|lib\w*)/", path)]
    return [os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path)) for path in paths]


def install(phase, packages):
    try:
        own_files = files_of_installed_versions(packages)
    except subprocess.CalledProcessError:  # The package is damaged, which installing it will report.
        own_files = []
    emit(phase=phase, argv=[*DPKG, *packages], role="tool", check="succeeds", own_files=own_files)


def before(package, *attached):
    dependencies = [*fetched("debian/archives/*.deb"), *attached]
    if dependencies:
        install("dependencies", dependencies)
    install("install", [package])
    list_again("--installed", package)


def after(package):
    name, _, needs = ask("dpkg-deb", "--show", "--showformat=${Package} ${Pre-Depends},${Depends}", package).partition(
        " "
    )
    present = set(re.findall(r"[\w.+-]+", ask("dpkg-query", "--show", "--showformat=${Package} ${Provides} ")))
    for need in filter(str.strip, needs.split(",")):
        if not present & set(re.findall(r"(?:^|\|)\s*([\w.+-]+)", need)):
            emit(missing=need.strip())
    for path in ask("dpkg-query", "--listfiles", name).splitlines():
        is_program = os.path.isfile(path) and os.access(path, os.X_OK)
        if is_program and (re.search(r"/(s?bin|games)/[^/]+$", path) or path.startswith("/opt/")) and ".so" not in path:
            emit(phase="entry point", argv=[path])


if sys.argv[1] == "--installed":
    after(sys.argv[2])
else:
    before(*sys.argv[1:])
