"""start_steps.py LANGUAGE PATH SHA256 STARTS [FUNCTION]

Lists the step that starts one file of a sample, or calls a function in it. PATH and SHA256 are those of the file in the
sample. Its installed copy is used if there is one, so that it finds its neighbours. Either way it gets the content of
the file `started` beside this script, whose conditions may have been forced.
"""

import hashlib
import os
import shutil
import sys

from steps import HERE, PYTHON, emit

INTERPRETERS = {
    "shell": "/bin/bash",
    "python": PYTHON,
    "javascript": "/usr/bin/node",
    "perl": "/usr/bin/perl",
    "ruby": "/usr/bin/ruby",
    "php": "/usr/bin/php",
}
CALLERS = {
    "shell": ["-c", '. "$0"; "$1" decoy decoy decoy'],
    "python": [f"{HERE}/call_function.py"],
    "javascript": [f"{HERE}/call_function.js"],
    "perl": [f"{HERE}/call_function.pl"],
    "ruby": [f"{HERE}/call_function.rb"],
    "php": [f"{HERE}/call_function.php"],
}
INSTALLED_IN = (os.getcwd(), os.path.expanduser("~/.local"), "/usr/local/lib", "/var/lib/gems", "/opt")


def digest_of(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def installed_copy(path, digest):
    if path.startswith("/") and os.path.isfile(path):
        return path
    name = os.path.basename(path)
    for root in INSTALLED_IN:
        for folder, _, names in os.walk(root):
            if name in names and os.path.isfile(f"{folder}/{name}") and digest_of(f"{folder}/{name}") == digest:
                return f"{folder}/{name}"
    return None


def main(language, path, digest, starts, function=""):
    copy = installed_copy(path, digest) or os.path.abspath(f"started-{os.path.basename(path)[-100:]}")
    if not os.path.exists(copy) or digest_of(copy) != digest_of(f"{HERE}/started"):
        shutil.copyfile(f"{HERE}/started", copy)
    arguments = [*CALLERS[language], copy, function] if function else [copy, *sys.argv[6:]]
    for _ in range(int(starts)):
        emit(phase="call" if function else "entry point", argv=[INTERPRETERS[language], *arguments])


main(*sys.argv[1:6])
