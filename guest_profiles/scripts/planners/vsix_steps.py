"""vsix_steps.py EXTENSION [DEPENDENCY]...

Lists the steps of trying an extension for VS Code.
"""

import json
import os
import sys
import zipfile

from steps import HERE, emit


def facts_of(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("extension/package.json"))


def main(extension, *attached):
    folder = os.path.abspath("unpacked")
    facts = facts_of(extension)
    others = [facts_of(path) for path in attached if path.endswith(".vsix")]
    present = {f"{one.get('publisher')}.{one.get('name')}".lower() for one in others}
    for needed in (*facts.get("extensionDependencies", ()), *facts.get("extensionPack", ())):
        if not needed.startswith("vscode.") and needed.lower() not in present:
            emit(missing=needed)
    vsixes = [*(path for path in attached if path.endswith(".vsix")), extension]
    for number, (path, one) in enumerate(zip(vsixes, (*others, facts), strict=True)):
        location = folder if path == extension else f"{folder}-{number}"
        emit(phase="install", argv=["/usr/bin/unzip", "-qo", path, "-d", location], role="tool", check="succeeds")
        if one.get("main") or one.get("browser"):
            emit(
                phase="activation", argv=["/usr/bin/node", f"{HERE}/editor.js", f"{location}/extension"], check="passes"
            )
        if removal := one.get("scripts", {}).get("vscode:uninstall"):
            emit(phase="removal", argv=["/usr/bin/env", "-C", f"{location}/extension", "/bin/sh", "-c", removal])


main(*sys.argv[1:])
