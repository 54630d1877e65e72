"""Lists the steps of trying an RPM package.

rpm_steps.py PACKAGE [DEPENDENCY]...    how to install it
rpm_steps.py --installed PACKAGE        what it then offers to run, and how to remove it
"""

import os
import re
import subprocess
import sys

from steps import emit, list_again

RPM = ["/usr/bin/rpm", "--dbpath=/var/lib/rpm", "--nosignature"]
INSTALL = [*RPM, "--force-debian", "--nodeps", "--install", "--force", "--ignorearch", "--ignoreos"]


def query(package, form):
    command = [*RPM, "--query", "--package", f"--queryformat={form}", package]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def before(package, *dependencies):
    if dependencies:
        emit(phase="dependencies", argv=[*INSTALL, *dependencies], role="tool", check="succeeds")
    emit(phase="install", argv=[*INSTALL, package], role="tool", check="succeeds")
    list_again("--installed", package)


def after(package):
    form = "%{SOURCERPM}\\n[%{TRIGGERNAME} ][%{FILETRIGGERNAME} ][%{TRANSFILETRIGGERNAME} ]\\n[%{FILENAMES}\\n]"
    source, triggers, *paths = query(package, form).splitlines()
    if source == "(none)":
        emit(untried="It is a source package, and was not built.")
        return
    if triggers.strip():
        emit(untried=f"It has scriptlets that other packages set off: {triggers.strip()}.")
    for path in paths:
        is_program = os.path.isfile(path) and os.access(path, os.X_OK)
        if is_program and (re.search(r"/s?bin/[^/]+$", path) or path.startswith("/opt/")) and ".so" not in path:
            emit(phase="entry point", argv=[path])
    list_removal(package)


def list_removal(package):
    """List the step that runs a package's removal scriptlets. Its files stay, so that their jobs can be started."""
    for name in ("PREUN", "POSTUN"):
        interpreter = query(package, f"[%{{{name}PROG}}\\n]").splitlines()
        with open(f"/var/tmp/rpm-tmp.{name.lower()}", "w") as script:
            has_text = script.write(query(package, f"%|{name}?{{%{{{name}}}}}|"))
        if interpreter == ["<lua>"]:
            emit(untried="Its scriptlet for removal is in Lua.")
        elif interpreter:
            emit(phase="removal", argv=[*interpreter, script.name, "0"] if has_text else interpreter)


if sys.argv[1] == "--installed":
    after(sys.argv[2])
else:
    before(*sys.argv[1:])
