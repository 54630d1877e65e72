"""Scripts that each show a group of techniques in one language."""

import tomllib

from tests.appliance import SAMPLES

DEEDS = tomllib.loads((SAMPLES / "techniques.toml").read_text())
_PYTHON = """#!/usr/bin/env python3
import ctypes, fcntl, glob, os, shutil, socket, subprocess, time, urllib.request
libc = ctypes.CDLL(None)
def put(path, text="# simulation"):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a") as file: file.write(text + "\\n")
def read(path):
    with open(path, "rb") as file: return file.read()
def run(command, **options): subprocess.run(command.split(), **options)
def say(host, port, text):
    with socket.create_connection((host, port)) as link: link.sendall(text.encode())
"""
_SHELL = """#!/bin/bash
put() { mkdir -p "${1%/*}"; echo "${2-# simulation}" >> "$1"; }
say() { echo "$3" > "/dev/tcp/$1/$2"; }
"""
_FORMS = {
    "python": (_PYTHON, "try:\n    {}\nexcept OSError: pass\n"),
    "shell": (_SHELL, "( {} ) > /dev/null 2>&1\n"),
    "perl": ("#!/usr/bin/perl\n", "{{ {} }}\n"),
}


def scripts():
    """Each script's name, its text, and the rules that it must set off."""
    for group, deeds in DEEDS.items():
        for language, (head, form) in _FORMS.items():
            if chosen := {rule: forms[language] for rule, forms in deeds.items() if language in forms}:
                yield f"{group}-{language}", head + "".join(map(form.format, chosen.values())), set(chosen)
