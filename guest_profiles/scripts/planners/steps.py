"""What the scripts that list steps share. blastcell/running/phases.py reads their output."""

import glob
import json
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
FETCHED = "/var/cache/fetched"
PYTHON = "/usr/bin/python3"
PIP = [PYTHON, "-Pm", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
PIP += ["--no-cache-dir", "--ignore-requires-python", "--disable-pip-version-check", "--break-system-packages"]
PIP += ["--root-user-action=ignore", "--ignore-installed"]
NPM = ["/usr/bin/node", "/usr/bin/npm", "rebuild", "--offline", "--foreground-scripts", "--ignore-scripts=false"]
NPM += ["--no-update-notifier"]


def emit(**step):
    print(json.dumps(step))


def script_command(name, *arguments):
    """Return the command that runs a guest script. It skips `site`, so that no package's .pth file runs in it."""
    return [PYTHON, "-BESs", f"{HERE}/{name}", *arguments]


def list_again(*arguments):
    """Have the running script started once more, when the steps so far are done."""
    emit(
        phase="listing", argv=script_command(os.path.basename(sys.argv[0]), *arguments), role="lister", check="succeeds"
    )


def fetched(pattern):
    return sorted(glob.glob(f"{FETCHED}/{pattern}"))


def install_for_python(attached=(), check="succeeds"):
    """List the steps that install Python dependencies. Wheels come first, because some are needed to build the rest."""
    files = [*fetched("pypi/*"), *attached]
    wheels = [file for file in files if file.endswith(".whl")]
    for group in filter(None, (wheels, [file for file in files if file not in wheels])):
        emit(phase="dependencies", argv=[*PIP, *group], role="tool", check=check)


def install_for_node(folder, check="succeeds"):
    for modules in fetched("npm/node_modules"):
        emit(phase="dependencies", argv=["/usr/bin/cp", "-R", modules, folder], role="tool", check=check)
        emit(phase="dependencies", argv=[*NPM, "--prefix", folder], role="tool", check=check)
