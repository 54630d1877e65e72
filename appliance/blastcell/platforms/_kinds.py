"""The one list of the kinds of sample, and what is looked up in it."""

import re
from collections.abc import Iterable

from blastcell.config._profiles import Profile
from blastcell.model._intake import Identity, Outline, Sighting
from blastcell.model._job import AUTO, UNPACK
from blastcell.platforms._kind import Kind, Language
from blastcell.platforms.desktop import _document, _extension, _page, _pdf
from blastcell.platforms.linux import (
    _awk,
    _elf,
    _jar,
    _library,
    _lua,
    _make,
    _module,
    _node,
    _perl,
    _php,
    _pickle,
    _python,
    _qemu,
    _ruby,
    _sed,
    _shell,
    _wasi,
)
from blastcell.platforms.packages import _deb, _gem, _image, _mcp, _npm, _pip, _repository, _rpm, _vsix
from blastcell.platforms.windows import _bat, _dll, _dotnet, _exe, _lnk, _msi, _script_hosts

# Of two that claim a file, the earlier has it.
_IN_ORDER = (
    _elf.ELF,
    _qemu.QEMU,
    _library.LIBRARY,
    _module.MODULE,
    _shell.SH,
    _shell.BASH,
    _shell.ASH,
    _python.PYTHON,
    _perl.PERL,
    _awk.AWK,
    _sed.SED,
    _make.MAKE,
    _php.PHP,
    _node.NODE,
    _node.NODE_MODULE,
    _lua.LUA,
    _ruby.RUBY,
    _wasi.WASI,
    _mcp.MCP_PYTHON,
    _mcp.MCP_NODE,
    _mcp.MCP,
    _pickle.MODEL,
    _image.IMAGE,
    _vsix.VSIX,
    _extension.EXTENSION,
    _repository.REPOSITORY,
    _npm.NPM,
    _pip.PIP,
    _deb.DEB,
    _rpm.RPM,
    _gem.GEM,
    _jar.JAR,
    _exe.EXE,
    _exe.EXE32,
    _dll.DLL,
    _dll.DLL32,
    _bat.BAT,
    _dotnet.DOTNET,
    _msi.MSI,
    _lnk.LNK,
    _script_hosts.HTA,
    _script_hosts.POWERSHELL,
    _script_hosts.WSH,
    _page.PAGE,
    _pdf.PDF,
    _document.DOCUMENT,
)

KINDS: dict[str, Kind] = {kind.name: kind for kind in _IN_ORDER}
LAUNCHER_NAMES = (AUTO, *KINDS, UNPACK)
# By the name of its kind, where it has one.
LANGUAGES: dict[str, Language] = {kind.name: kind.language for kind in _IN_ORDER if kind.language}
LANGUAGES |= _script_hosts.READ_FIRST
BROWSER = _page.PAGE.name
# The kinds that get a file only once it has been read.
OPENERS = frozenset(kind.name for kind in _IN_ORDER if type(kind).opens is not Kind.opens)


def recognise(outline: Outline) -> Identity | None:
    """What the first kind to claim a file makes of it."""
    return next(filter(None, (kind.recognise(outline) for kind in _IN_ORDER)), None)


def refine(identity: Identity, script: bytes) -> Identity:
    """What the first kind to claim a script makes of it, or else what it was."""
    return next(filter(None, (kind.refines(identity, script) for kind in _IN_ORDER)), identity)


def opener_for(sighting: Sighting) -> Identity | None:
    """The same, for a file that a desktop would open."""
    return next(filter(None, (kind.opens(sighting) for kind in _IN_ORDER)), None)


def interpreters(profile: Profile) -> tuple[str, ...]:
    """The programs whose memory is scanned: the profile's own list, and those that a kind adds to some guest."""
    added = (kind.argv[0] for kind in _IN_ORDER if kind.takes_a_script and kind.profile)
    return tuple(dict.fromkeys((*profile.interpreters, *added)))


def any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    """One regular expression from those that the kinds give. Empty ones match nothing."""
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns if pattern) or "(?!)")
