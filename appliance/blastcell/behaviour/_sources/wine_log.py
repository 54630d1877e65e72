"""The event source for the log of Wine's server, which handles files, sockets and the registry for each process.

A request is one line, `TID: name( key=value, ... )`, and its answer the next, `TID: name() = STATUS { ... }`.
"""

import codecs
import re
from collections.abc import Iterator

from blastcell.behaviour._sources.source import EventSource
from blastcell.behaviour._state.run_state import RunState
from blastcell.model.display import to_text
from blastcell.model.evidence import SERVER_LOG
from blastcell.model.guest.frames import Frame, FrameType
from blastcell.model.steps import Socket, Step, socket_step
from blastcell.platforms.wine_paths import windows_path

_LINE = re.compile(r"([0-9a-f]{4,8}): (\w+)\((?:\) = (\w+))?(.*)")
_HIVES = {
    re.compile(r"\\Registry\\Machine", re.IGNORECASE): "HKLM",
    re.compile(r"\\Registry\\User\\S-1-5-21[\d-]*", re.IGNORECASE): "HKCU",
    re.compile(r"\\Registry\\User", re.IGNORECASE): "HKU",
}
_RESULTS = {"0": "ok", "PENDING": "ok", "OBJECT_NAME_EXISTS": "ok", "ACCESS_DENIED": "EACCES"}
_CREATING = (0, 2, 3, 5)
_READS = 0x90000001
_DIRECTORY = 0x1
_DELETE_ON_CLOSE = 0x1000
_NEW_SOCKET = 0x120320
_CONNECT = 0x12032C
_SERVICE_MANAGERS_PIPE = "\\svcctl"
_PROGRAM_OF_A_SERVICE = re.compile(r"\?(\\[^\\]+\\ImagePath)")
_SERVICES = "HKLM\\System\\CurrentControlSet\\Services"
_MAX_LINE = 1 << 20
_MAX_HANDLES = 200_000


def _number(text: str, name: str, base: int = 16) -> int:
    found = re.search(rf"\b{name}=([0-9a-f]{{1,9}})\b", text)
    return int(found[1], base) if found and (base == 16 or found[1].isdecimal()) else 0


def _wide(text: str) -> str:
    """Decode the first name=L"..." in a log line. A character past ASCII is written as \\x and up to four digits."""
    found = re.search(r'\bname=L"((?:[^"\\]|\\.)*)"', text)

    def unescape(match: re.Match[str]) -> str:
        if match[1] or match[2]:
            return chr(int(match[1], 16) if match[1] else int(match[2], 8))
        return {"n": "\n", "t": "\t", "r": "\r"}.get(match[3], match[3])

    plain = re.sub(r"\\(?:x([0-9a-f]{1,4})|([0-7]{1,3})|(.))", unescape, found[1] if found else "")
    return codecs.decode(plain.encode("utf-16-le", "surrogatepass"), "utf-16-le", "replace")


def _bytes(text: str) -> bytes:
    found = re.search(r"data=\{((?:[0-9a-f]{2},?){0,8192})[^=]*$", text)
    return bytes.fromhex(found[1].replace(",", "")) if found else b""


def _value(kind: int, data: bytes) -> str:
    if kind in (1, 2, 7):
        return data.decode("utf-16-le", "replace").rstrip("\0").replace("\0", "\n")
    return str(int.from_bytes(data[:8], "little")) if kind in (4, 11) else data.hex()


def _file_name(text: str) -> str:
    return windows_path(text.partition(', filename="')[2].removesuffix('" )'))


class WineLog:
    def __init__(self) -> None:
        self._unread = bytearray()
        self._asked: dict[str, str] = {}  # each thread's last request
        self._pids: dict[str, int] = {}  # by Wine's number for a thread
        self._names: dict[tuple[int, int], str] = {}  # by process and handle
        self.last_client_of_the_service_manager = 0

    def add(self, data: bytes) -> None:
        self._unread += data

    def steps(self) -> Iterator[tuple[int, Step, str]]:
        """The process, the step and the result of each request that has been answered so far."""
        *lines, rest = self._unread.split(b"\n")
        self._unread = rest[:_MAX_LINE]
        for found in filter(None, (_LINE.fullmatch(to_text(bytes(line[:_MAX_LINE]))) for line in lines)):
            thread, name, status, text = found.groups()
            if status is None and len(self._asked) < _MAX_HANDLES:
                self._asked[thread] = text
                if name == "open_file_object" and _SERVICE_MANAGERS_PIPE in text:
                    self.last_client_of_the_service_manager = self._pids.get(thread, 0)
            elif (asked := self._asked.pop(thread, None)) is not None:
                if name.startswith("init_"):
                    self._pids[thread] = _number(asked, "unix_pid", 10) or self._pids.get(thread, 0)
                pid = self._pids.get(thread, 0)
                if name == "new_thread" and (made := re.search(r"tid=(\w+)", text)):
                    self._pids[made[1]] = pid
                elif step := self._step(pid, name, asked, status, text):
                    yield pid, step, _RESULTS.get(status, "ENOENT" if "NO" in status else "EINVAL")

    def _remember(self, pid: int, handle: int, name: str) -> None:
        if handle and len(self._names) < _MAX_HANDLES:
            self._names[pid, handle] = name[:4096]

    def _step(self, pid: int, name: str, asked: str, status: str, answer: str) -> Step | None:
        handle = _number(asked, "(?:hkey|handle|rootdir|parent)")
        known = self._names.get((pid, handle), "?")
        match name:
            case "create_key" | "open_key":
                key = (f"{known}\\{_wide(asked)}" if handle else _wide(asked)).rstrip("\\")
                key = next(
                    (hive + key[found.end() :] for root, hive in _HIVES.items() if (found := root.match(key))), key
                )
                self._remember(pid, _number(answer, "hkey"), key)
                return Step("reg_create", key) if name == "create_key" and status == "0" else None
            case "set_key_value":
                data = _value(_number(asked, "type", 10), _bytes(asked))
                return Step("reg_set", f"{known}\\{_wide(asked)}", {"value": _wide(asked), "data": data})
            case "delete_key_value":
                return Step("reg_delete", f"{known}\\{_wide(asked)}", {"value": _wide(asked)})
            case "delete_key":
                return Step("reg_delete", known)
            case "create_mutex":
                return Step("mutex", mutex.rpartition("\\")[2]) if (mutex := _wide(asked)) else None
            case "create_file":
                self._remember(pid, _number(answer, "handle"), path := _file_name(asked))
                return self._opening(path, asked)
            case "set_fd_disp_info":
                return Step("delete", known) if _number(asked, "(?:unlink|flags)") & 1 else None
            case "set_fd_name_info":
                return Step("link" if _number(asked, "link") else "rename", _file_name(asked), {"from": known})
            case "ioctl":
                return self._socket(pid, handle, asked)
        return None

    @staticmethod
    def _opening(path: str, asked: str) -> Step | None:
        options = _number(asked, "options")
        if _number(asked, "create", 10) in _CREATING:
            return Step("mkdir" if options & _DIRECTORY else "create", path)
        if options & _DELETE_ON_CLOSE:
            return Step("delete", path)
        return Step("read", path) if _number(asked, "access") & _READS and not options & _DIRECTORY else None

    def _socket(self, pid: int, handle: int, asked: str) -> Step | None:
        code = _number(asked, "code")
        data = _bytes(asked)
        if code == _NEW_SOCKET:
            self._remember(pid, handle, "udp" if data[4:5] == b"\2" else "tcp")
        if code != _CONNECT or len(data) < 16:
            return None
        family = b"\x0a\0" if data[8] == 23 else data[8:10]  # Windows has its own number for IPv6.
        protocol = "udp" if self._names.get((pid, handle)) == "udp" else "tcp"
        return socket_step("connect", Socket(0, protocol, 0, "", 0), family + data[10:])


class WineLogSource(EventSource):
    def __init__(self, state: RunState) -> None:
        super().__init__(state)
        self._log = WineLog()

    def read(self, seconds: float, frame: Frame) -> None:
        if frame.type == FrameType.STDOUT and self._state.role_of(frame.stream) == SERVER_LOG.role:
            self._log.add(frame.payload)
        elif frame.type == FrameType.EVENTS:  # Only now is each process in the log sure to be known.
            self.catch_up()

    def catch_up(self) -> None:
        traced = self._state.processes.by_pid
        for pid, step, result in self._log.steps():
            # A process that was never traced is one of Wine's own. Its service manager writes on behalf of others,
            # below a key that it opened before the log began.
            if (
                pid not in traced
                and step.action == "reg_set"
                and (rest := _PROGRAM_OF_A_SERVICE.fullmatch(step.subject))
            ):
                pid = self._log.last_client_of_the_service_manager
                step = step._replace(subject=_SERVICES + rest[1])
            if task := traced.get(pid):
                if step.action == "connect":
                    self._state.add_connection(task, step.subject, 0)
                self._state.steps.take_as_meant(task, step, result)
