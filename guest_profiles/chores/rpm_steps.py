"""Lists the steps of trying an RPM package.

rpm_steps.py PACKAGE [DEPENDENCY]...    how to install it
rpm_steps.py --installed PACKAGE        what it then offers to run, and how to remove it
"""

import os
import re
import subprocess
import sys

from steps import list_again, say

RPM = ["/usr/bin/rpm", "--dbpath=/var/lib/rpm", "--nosignature"]
CHANGING = [*RPM, "--force-debian", "--nodeps"]
INSTALL = [*CHANGING, "--install", "--force", "--ignorearch", "--ignoreos"]


def query(package, form):
    command = [*RPM, "--query", "--package", f"--queryformat={form}", package]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def before(package, *dependencies):
    if dependencies:
        say(phase="dependencies", argv=[*INSTALL, *dependencies], role="tool", check="succeeds")
    say(phase="install", argv=[*INSTALL, package], role="tool", check="succeeds")
    list_again("--installed", package)


def after(package):
    form = (
        "%{NAME}\\n%{SOURCERPM}\\n[%{TRIGGERNAME} ][%{FILETRIGGERNAME} ][%{TRANSFILETRIGGERNAME} ]\\n[%{FILENAMES}\\n]"
    )
    name, source, triggers, *paths = query(package, form).splitlines()
    if source == "(none)":
        say(untried="It is a source package, and was not built.")
        return
    if triggers.strip():
        say(untried=f"It has scriptlets that other packages set off: {triggers.strip()}.")
    for path in paths:
        is_program = os.path.isfile(path) and os.access(path, os.X_OK)
        if is_program and (re.search(r"/s?bin/[^/]+$", path) or path.startswith("/opt/")) and ".so" not in path:
            say(phase="entry point", argv=[path])
    say(phase="removal", argv=[*CHANGING, "--erase", "--", name], role="tool", check="succeeds")


if sys.argv[1] == "--installed":
    after(sys.argv[2])
else:
    before(*sys.argv[1:])
