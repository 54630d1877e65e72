"""What a program does to the world, whichever call or command does it: sending, writing, deleting and running."""

import re
from collections.abc import Sequence
from typing import Protocol

from blastcell.model.code import UNKNOWN_TEXT, OperationKind
from blastcell.source._flow import secrets
from blastcell.source._flow.values import (
    UNKNOWN,
    Origin,
    Probe,
    Value,
    mixed,
    of_text,
    origins_of,
    texts_in,
    with_origins,
)

_MAX_DESTINATIONS = 4
_MAX_URL = 500
_RUNS_OR_ADMITS = re.compile(
    r"://|/tmp/|/dev/(tcp|shm)|\b(nohup|curl|wget|base64)\b|ssh-(rsa|ed25519) |^(\S+ ){5}.*/|@reboot"
)


class Reader(Protocol):
    """What effects need of the interpreter."""

    def record(self, kind: OperationKind, target: str = "", host: str = "", secret: str = "") -> None: ...

    def note_acting(self) -> None: ...

    def note_unreadable(self, reason: str) -> None: ...

    def data_named(self, name: str) -> bytes | None: ...

    def evaluate_text(self, language: str, code: Value, text: str) -> Value: ...


def urls_in(values: Sequence[Value]) -> list[str]:
    """List the URLs that these values are, hold, or were made from."""
    written = [text.strip()[:_MAX_URL] for text in texts_in(values) if secrets.is_url(text)]
    return written or [url for value in values for url in value.details("url")]


class Effects:
    """Records sensitive operations, and remembers what the program has written to which file."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._files: dict[str | Value, Value] = {}

    def _key(self, path: Value) -> str | Value:
        """Identify a file by its name if that is known, and otherwise by the very value of its path."""
        name = secrets.as_file(path.text).rpartition("/")[2]
        return name if name.strip(UNKNOWN_TEXT) else path

    def written_to(self, path: Value) -> Value:
        """Return what the program itself has put into a file."""
        return self._files.get(self._key(path), UNKNOWN) if self._files else UNKNOWN

    def read(self, paths: Sequence[Value]) -> Value:
        """Return the content of files. Reading a secret is recorded."""
        self._reader.note_acting()
        named = secrets.secrets_named(paths)
        for origin in sorted(named):
            self._reader.record("read_secret", secret=origin.detail)
        written = [self.written_to(path) for path in paths]
        is_one_known_file = len(paths) == 1 and paths[0].texts and paths[0].is_constant
        probe = Probe("file", paths[0].text) if is_one_known_file else None
        name = self._key(paths[0]) if len(paths) == 1 else None
        brought = self._reader.data_named(name) if isinstance(name, str) else None
        content = of_text(brought.decode("latin-1")) if brought else written[0] if len(paths) == 1 else UNKNOWN
        return Value(content.texts, origins_of((*paths, *written, content)) | named, probe=probe)

    def write(self, path: Value, content: Value) -> None:
        self._reader.note_acting()
        if (content.origins or content.texts) and path is not UNKNOWN:
            self._files[self._key(path)] = with_origins(content, self.written_to(path).origins)
        for name in map(secrets.as_file, path.texts):
            is_a_payload = content.details("network") or _RUNS_OR_ADMITS.search(content.text, 0, 10_000)
            if secrets.starts_programs(name) and is_a_payload:
                self._reader.record(
                    "persist", name, next(filter(None, map(secrets.host_of, content.text.split()[:200])), "")
                )
            elif secrets.guards_the_system(name) and content.texts:
                self._reader.record("tamper", name)

    def delete(self, paths: Sequence[Value]) -> None:
        self._reader.note_acting()
        certain = [path for path in paths if UNKNOWN_TEXT not in path.texts]  # Else the root may be only a default.
        for name in map(secrets.as_file, texts_in(certain)):
            if secrets.is_irreplaceable(name):
                self._reader.record("destroy", name)

    def send(self, destinations: Sequence[str], data: Sequence[Value], chosen: Value = UNKNOWN) -> Value:
        """Record a request, and return its answer. `chosen` is the destination's value, for where it is not known."""
        self._reader.note_acting()
        sent = mixed(data).details("secret")
        outside = [one for one in dict.fromkeys(destinations) if secrets.host_of(one)][:_MAX_DESTINATIONS]
        for destination in outside:
            host = secrets.host_of(destination)
            self._reader.record("contact", destination, host)
            for secret in sent:
                self._reader.record("send_secret", destination, host, secret)
        if not outside:
            self._reader.record("contact")
        is_concealed = chosen.details("decoded") and not chosen.details("caller")
        for secret in sent if is_concealed and not outside else ():
            self._reader.record("send_secret", secret=secret)
        return Value(origins=frozenset(Origin("network", one) for one in outside or [""]))

    def run_download(self, code: Value) -> bool:
        """Record that code is run if it came from a known host, and tell whether it did."""
        self._reader.note_acting()
        sources = [url for url in code.details("network") if url]
        for url in sources:
            self._reader.record("run_download", url, secrets.host_of(url))
        return bool(sources)

    def run_file(self, path: Value) -> None:
        """Record that a file is run, if the program had downloaded it."""
        self.run_download(self.written_to(path))

    def evaluate(self, language: str, code: Value) -> Value:
        """Follow text that is run as code. Text that was decoded in a way that cannot be undone is unreadable."""
        known = [text for text in code.texts if text.strip(UNKNOWN_TEXT + " \n")]
        if not known and self.run_download(code):
            return Value()
        if not known:
            self._reader.record("run")
        is_hidden = code.details("decoded") or (code.details("blob") and not known)
        if is_hidden and not (code.details("caller") or code.is_constant):
            self._reader.note_unreadable("it runs text that is encoded in a way that could not be undone")
        results = [self._reader.evaluate_text(language, code, text) for text in known]
        return results[0] if len(results) == 1 else mixed(results)
