"""Stand-ins for certutil, bitsadmin and curl."""

import binascii
import itertools
import json
import os
import re
from pathlib import Path

from caller import Call

_CURL = Path(__file__).with_name("curl")
_JOBS = Path("/run/stand-ins/transfers.json")
_URL = re.compile(r"(?i)(https?|ftp)://")


def fetch(url: str, agent: str) -> bytes:
    import urllib.request  # It takes seconds under emulation, and most calls need none of it.

    with urllib.request.urlopen(urllib.request.Request(url, headers={"User-Agent": agent})) as answer:
        return bytes(answer.read())


def _save(path: str, content: bytes) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o755), "wb") as file:
        file.write(content)


def _flags_and_operands(call: Call) -> tuple[list[str], list[str]]:
    flags = [word[1:].lower() for word in call.arguments if word.startswith(("-", "/"))]
    return flags, [word for word in call.arguments if not word.startswith(("-", "/"))]


def certutil(call: Call) -> int:
    flags, operands = _flags_and_operands(call)
    if {"urlcache", "verifyctl"} & {*flags} and operands and _URL.match(operands[0]):
        content = fetch(operands[0], "Microsoft-CryptoAPI/10.0")
        if operands[1:] or "split" in flags:
            _save(call.path(operands[1] if operands[1:] else operands[0].rpartition("/")[2] or "Blob0_0.bin"), content)
    elif {"decode", "decodehex", "encode"} & {*flags}:
        content = Path(call.path(operands[0])).read_bytes()
        if "encode" in flags:
            content = b"-----BEGIN CERTIFICATE-----\r\n%s-----END CERTIFICATE-----\r\n" % binascii.b2a_base64(content)
        elif "decodehex" in flags:
            content = bytes.fromhex(content.decode())
        else:  # A batch file often carries the block at its own end.
            block = re.search(rb"(?ms)^-----BEGIN [^\n]*?-----(.*?)(-----END|\Z)", content)
            content = binascii.a2b_base64(block[1] if block else content)
        _save(call.path(operands[1]), content)
    print("CertUtil: command completed successfully.")
    return 0


def bitsadmin(call: Call) -> int:
    """Act as bitsadmin. A file is fetched as soon as it is added, and a job's command runs when it is resumed."""
    flags, operands = _flags_and_operands(call)
    jobs = json.loads(_JOBS.read_text()) if _JOBS.exists() else {}
    for url, target in itertools.pairwise(operands):
        if _URL.match(url):
            _save(call.path(target), fetch(url, "Microsoft BITS/7.8"))
    if "setnotifycmdline" in flags:
        job, *command = call.arguments[1:]
        _JOBS.write_text(json.dumps(jobs | {job: [word for word in command if word.upper() != "NULL"]}))
    elif "resume" in flags and operands[0] in jobs:
        program, *words = jobs[operands[0]]
        return call.open(program, " ".join(words), wait=False)
    return 0


def curl(call: Call) -> int:
    """Act as Windows's curl, by running the guest's own."""
    words = list(call.arguments)
    for at, word in enumerate(words):
        if at and re.fullmatch(r"-\w*[oT]|--(output|upload-file)", words[at - 1]) and word != "-":
            words[at] = os.devnull if word.lower() == "nul" else call.path(word)
        elif upload := re.fullmatch(r"(\w+=@|@)(.+)", word):
            words[at] = upload[1] + call.path(upload[2])
    os.execve(_CURL, ["curl", "--no-progress-meter", *words], call.environment())
