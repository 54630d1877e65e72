"""Identifying whether a text is a script, and which interpreter it needs."""

from msgspec.structs import replace

from blastcell.intake._identifying import desktop
from blastcell.intake._identifying._languages import guess_language, is_for_unix
from blastcell.intake._identifying.editing import LINE_ENDS, is_undeclared_latin1, undo_editing
from blastcell.intake._identifying.plain_files import is_a_table, without_examples
from blastcell.intake._identifying.shebang import read_shebang
from blastcell.intake._identifying.types import DATA, TEXT, is_binary
from blastcell.model.display import one_line
from blastcell.model.intake import Identity
from blastcell.model.results import gaps
from blastcell.platforms.kinds import KINDS, LANGUAGES, OPENERS

UNIX_SCRIPT_TYPES = {name: language.type for name, language in LANGUAGES.items() if not language.is_for_windows}


def desktop_type(name: str) -> str | None:
    """Return what a desktop would take a file of this name for, if that is something that no Linux guest runs."""
    language = desktop.language_by_name(name)
    if language and language not in UNIX_SCRIPT_TYPES:
        return LANGUAGES[language].type
    return desktop.launcher_type_by_name(name)


def as_language(original: bytes, name: str) -> tuple[Identity, bytes]:
    """Return a file's identity as a script in the named language, and the bytes to run."""
    language = LANGUAGES[name]
    if name not in KINDS or name in OPENERS:
        return Identity(language.type), original
    data, changes = undo_editing(original)
    dialect = language.dialect(data) if language.dialect else None
    if language.wants_utf8 and is_undeclared_latin1(data):
        data = data.decode("latin-1").encode()
        changes.append("converted from Latin-1")
    if language.is_for_windows and LINE_ENDS in changes:  # They were right as they came.
        data = data.replace(b"\n", b"\r\n")
        changes.remove(LINE_ENDS)
    return Identity(language.type, dialect or name, adaptations=tuple(changes)), data if changes else original


def _by_shebang(original: bytes, data: bytes) -> tuple[Identity, bytes]:
    line = read_shebang(data)
    if line.launcher is None:
        return Identity(f"script for {one_line(line.program, 40)}", reason="no guest has its interpreter"), original
    identity, runnable = as_language(original, line.launcher)
    doubts = (gaps.OTHER_INTERPRETER.gap(one_line(line.doubt, 200)),) if line.doubt else ()
    return replace(identity, flags=line.flags, env=line.env, gaps=doubts), runnable


def _choose(guessed: str | None, name: str, text: str) -> str | None:
    """Choose a script's language. The file's name wins over a guess, unless the text confirms the guess."""
    named = desktop.language_by_name(name)
    if guessed is None:
        return named
    if desktop_type(name) and guessed in UNIX_SCRIPT_TYPES:
        return guessed if is_for_unix(text) else named
    is_weak = guessed == "bash" and not is_for_unix(text)
    if is_weak and is_a_table(text, name):
        return None
    return named if named and is_weak else guessed


def identify_script(original: bytes, name: str) -> tuple[Identity, bytes]:
    data, _ = undo_editing(original)
    if data.startswith(b"#!"):
        return _by_shebang(original, data)
    if b"\0" in data[:4096].partition(b"\n")[0]:
        return Identity(DATA), original
    text = data.decode(errors="replace")
    is_configuration = desktop.begins_as_configuration(text) and desktop.launcher_type_by_text(text)
    if not is_configuration and (language := _choose(guess_language(without_examples(text, name)), name, text)):
        return as_language(original, language)
    kind = desktop.launcher_type_by_text(text) or desktop.launcher_type_by_name(name)
    return Identity(kind or (DATA if is_binary(data) else TEXT)), original
