"""The list of all kinds of sample, and the look-ups in it."""

import re
from collections.abc import Iterable

from blastcell.config.profiles import Profile
from blastcell.model.intake import FileInfo, Identity, Outline
from blastcell.model.job import AUTO, UNPACK
from blastcell.platforms._desktop import document, extension, page, pdf
from blastcell.platforms._linux import (
    awk,
    elf,
    jar,
    library,
    lua,
    make,
    module,
    node,
    perl,
    php,
    pickle,
    python,
    qemu,
    ruby,
    sed,
    shell,
    wasi,
)
from blastcell.platforms._packages import deb, gem, image, mcp, npm, pip, repository, rpm, vsix
from blastcell.platforms._windows import bat, dll, dotnet, exe, lnk, msi, script_hosts
from blastcell.platforms.kind import Kind, Language

# Of two that claim a file, the earlier has it.
_IN_ORDER = (
    elf.ELF,
    qemu.QEMU,
    library.LIBRARY,
    module.MODULE,
    shell.SH,
    shell.BASH,
    shell.ASH,
    python.PYTHON,
    perl.PERL,
    awk.AWK,
    sed.SED,
    make.MAKE,
    php.PHP,
    node.NODE,
    node.NODE_MODULE,
    lua.LUA,
    ruby.RUBY,
    wasi.WASI,
    mcp.MCP_PYTHON,
    mcp.MCP_NODE,
    mcp.MCP,
    pickle.MODEL,
    image.IMAGE,
    vsix.VSIX,
    extension.EXTENSION,
    repository.REPOSITORY,
    npm.NPM,
    pip.PIP,
    deb.DEB,
    rpm.RPM,
    gem.GEM,
    jar.JAR,
    exe.EXE,
    exe.EXE32,
    dll.DLL,
    dll.DLL32,
    bat.BAT,
    dotnet.DOTNET,
    msi.MSI,
    lnk.LNK,
    script_hosts.HTA,
    script_hosts.POWERSHELL,
    script_hosts.WSH,
    page.PAGE,
    pdf.PDF,
    document.DOCUMENT,
)

KINDS: dict[str, Kind] = {kind.name: kind for kind in _IN_ORDER}
LAUNCHER_NAMES = (AUTO, *KINDS, UNPACK)
# By the name of its kind, where it has one.
LANGUAGES: dict[str, Language] = {kind.name: kind.language for kind in _IN_ORDER if kind.language}
LANGUAGES |= script_hosts.READ_FIRST
BROWSER = page.PAGE.name
# The kinds that get a file only once it has been read.
OPENERS = frozenset(kind.name for kind in _IN_ORDER if type(kind).opens is not Kind.opens)


def recognise(outline: Outline) -> Identity | None:
    """Return the identity that the first kind to claim a file gives it."""
    return next(filter(None, (kind.recognise(outline) for kind in _IN_ORDER)), None)


def refine(identity: Identity, script: bytes) -> Identity:
    """Return the identity that the first kind to claim a script gives it, or else the one that it had."""
    return next(filter(None, (kind.refines(identity, script) for kind in _IN_ORDER)), identity)


def opener_for(file_info: FileInfo) -> Identity | None:
    """Return the identity that the first desktop kind to claim a file gives it."""
    return next(filter(None, (kind.opens(file_info) for kind in _IN_ORDER)), None)


def interpreters(profile: Profile) -> tuple[str, ...]:
    """List the programs whose memory is scanned: the profile's own list, and the interpreters of the kinds."""
    added = (kind.argv[0] for kind in _IN_ORDER if kind.takes_a_script and kind.profile)
    return tuple(dict.fromkeys((*profile.interpreters, *added)))


def any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    """Join regular expressions into one that matches any of them. Empty ones match nothing."""
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns if pattern) or "(?!)")
