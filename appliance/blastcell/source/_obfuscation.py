"""Recognising source that a tool has scrambled, so that following its values would tell nothing."""

import re

from blastcell.model.code import SourceFile, Unreadable

_LEAST_SCRAMBLED_NAMES = 25
_SCRAMBLED_NAME = re.compile(rb"\b_0x[0-9a-f]{4,6}\b")
_SIGNS = {
    "it is written in punctuation alone": re.compile(rb"\[\]\[\(![\[\]()!+]{500}"),
    "it is packed by PyArmor": re.compile(rb"(?m)^(__pyarmor__|pyarmor_runtime)\("),
    "it is packed by a JavaScript packer": re.compile(rb"eval\(function\(p,a,c,k,e,[dr]\)"),
    "it hides text in invisible characters": re.compile(
        rb"\xf3\xa0[\x84-\x87].(?:\xf3\xa0[\x84-\x87].|\xef\xb8[\x80-\x8f]){40}", re.DOTALL
    ),
}


def obfuscation_in(file: SourceFile) -> Unreadable | None:
    """Return why a file is too obfuscated to read, if it is."""
    content = file.content
    found = next(((reason, sign) for reason, pattern in _SIGNS.items() if (sign := pattern.search(content))), None)
    if found is None and content.count(b"_0x") >= _LEAST_SCRAMBLED_NAMES and (sign := _SCRAMBLED_NAME.search(content)):
        found = ("an obfuscator has scrambled its names and strings", sign)
    return found and Unreadable(file.path, content.count(b"\n", 0, found[1].start()) + 1, found[0])
