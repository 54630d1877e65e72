"""Lists the steps of trying a Python package, as blastcell/running/phases.py reads them.

pip_steps.py PACKAGE [DEPENDENCY]...                how to install it
pip_steps.py --installed PACKAGE [DEPENDENCY]...    what it then offers to run
"""

import os
import re
import sys

from steps import PIP, PYTHON, emit, fetched, install_for_python, list_again, script_command

VERSION = "python{}.{}".format(*sys.version_info)
SITES = [os.path.expanduser(f"~/.local/lib/{VERSION}/site-packages"), f"/usr/local/lib/{VERSION}/dist-packages"]
SYSTEM = "/usr/lib/python3/dist-packages"


def before(sample, *attached):
    package = next(iter(fetched("sample/*")), sample)
    for scripts in fetched("other-files"):  # What is written during the run is scanned.
        emit(phase="dependencies", argv=["/usr/bin/cp", "-R", scripts, os.getcwd()], role="tool", check="succeeds")
    install_for_python(attached)
    emit(phase="install", argv=[*PIP, package], role="tool", check="succeeds")
    list_again("--installed", package, *attached)


def may_serve_mcp(distribution):
    names = (distribution.name, *(distribution.requires or ()))
    return any(re.match(r"(?i)([\w.]+[-_])*(fast)?mcp(\b|_)", name) and "extra ==" not in name for name in names)


def was_installed_from(distribution, files):
    from pathlib import Path

    origin = distribution.read_text("direct_url.json") or ""
    return any(Path(file).as_uri() in origin for file in files)


def after(package, *attached):
    sys.path.append(SYSTEM)
    from importlib.metadata import distributions

    from packaging.requirements import Requirement

    ours = next(one for one in distributions(path=[*SITES, SYSTEM]) if was_installed_from(one, [package]))
    for needed in map(Requirement, ours.requires or ()):
        present = distributions(name=needed.name, path=[*SITES, SYSTEM])
        is_wanted = not needed.marker or needed.marker.evaluate({"extra": ""})
        # A URL counts whatever its marker says, because on another system it would be fetched unexamined.
        if needed.url:
            if not any(was_installed_from(one, attached) for one in present):
                emit(missing=f"{needed.name} @ {needed.url}")
        elif is_wanted and not any(present):
            emit(missing=f"{needed.name}{needed.specifier}")

    files = [file for file in ours.files or () if file.suffix in (".py", ".so", ".pyc", ".pth") or "bin" in file.parts]
    if any(file.suffix == ".pth" for file in files):
        emit(phase="start-up", argv=[PYTHON, "-c", "pass"])
    tops = {file.parts[0].partition(".")[0] for file in files if file.suffix != ".pth"}
    for top in sorted(filter(str.isidentifier, tops - {"__pycache__"})):
        # A namespace package runs nothing itself.
        inner = [file.parts[:-1] for file in files if file.parts[0] == top and file.name == "__init__.py"]
        for parts in sorted(one for one in inner if len(one) == min(map(len, inner))) or [(top,)]:
            emit(phase="import", argv=[PYTHON, "-PBc", "import sys; __import__(sys.argv[1])", ".".join(parts)])
    for file in files:
        if file.parts[0] == ".." and file.parent.name == "bin":
            program = os.path.normpath(file.locate())
            if may_serve_mcp(ours):
                emit(
                    phase="entry point",
                    argv=script_command("mcp_client.py", "--maybe", program),
                    role="starter",
                    check="passes",
                )
            else:
                emit(phase="entry point", argv=[program])


if sys.argv[1] == "--installed":
    after(*sys.argv[2:])
else:
    before(*sys.argv[1:])
