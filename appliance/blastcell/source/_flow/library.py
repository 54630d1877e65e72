"""What calls into the languages' libraries do. They are told by their names, so one table serves every language."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from blastcell.model.code import WHOLE_ENVIRONMENT
from blastcell.source._flow import probes, secrets
from blastcell.source._flow.commands import Commands
from blastcell.source._flow.effects import Effects, Reader, urls_in
from blastcell.source._flow.folding import as_path, fold
from blastcell.source._flow.operators import apply, matching, negated
from blastcell.source._flow.values import (
    UNKNOWN,
    Origin,
    Value,
    concatenated,
    mixed,
    origins_of,
    texts_in,
    with_origins,
)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These make a request when they are given a URL, whichever library they belong to.
_REQUESTS = _names(
    "get post put patch request urlopen urlretrieve fetch send open axios got ajax sendbeacon websocket eventsource "
    "post_form get_response getstore mirror download downloadstring downloadfile downloaddata uploadstring uploadfile "
    "uploaddata file_get_contents fopen readfile copy include curl_exec importscripts stream head start assign replace"
)
_CONNECTS = _names(
    "connect connect_ex create_connection createconnection httpconnection httpsconnection fsockopen pfsockopen "
    "stream_socket_client socket_connect gethostbyname getaddrinfo lookup resolve4 resolvetxt dns_get_record "
    "getaddress smtp smtp_ssl ftp sendto"
)
_CONNECTS_BY_API = re.compile(
    r"(?i)(^|\.)(https?\.(request|get)|dns\.resolve|(tcpsocket|inet|http)\.(new|open|start))$"
)
_SENDS = _names(
    "send sendall write end request post put print puts syswrite sendmail send_message storbinary emit fwrite fputs "
    "socket_write <<"
)
_RUNS = _names(
    "system popen popen2 popen3 check_call check_output getoutput getstatusoutput execsync execfile execfilesync "
    "spawn spawnsync shell_exec passthru proc_open startfile execv execve execvp execl execlp capture2 capture3 execa"
)
_RUNS_BY_API = re.compile(r"(?i)(subprocess|child_process|shelljs|process)\.(run|call|exec|fork|start)$")
_EVALUATES = _names("eval exec function runinthiscontext runinnewcontext runincontext instance_eval _compile")
_READS = _names(
    "open fopen readfile readfilesync createreadstream read read_text read_bytes readlines binread file_get_contents "
    "file readalltext readallbytes slurp read_file listdir readdirsync scandir walk iterdir"
)
_WRITES = _names(
    "writefile writefilesync appendfile appendfilesync write_text write_bytes file_put_contents write binwrite "
    "writealltext writeallbytes writelines fwrite fputs print puts syswrite"
)
_DOWNLOADS_TO_A_FILE = _names("urlretrieve getstore mirror downloadfile copy download")
_COPIES = _names("copy copy2 copyfile copyfilesync copytree cp cpsync move rename renamesync make_archive")
_DELETES = _names("rmtree rmsync rmdirsync rm rm_rf rm_r remove_tree rimraf")
_FINDS = _names(
    "startswith endswith includes include start_with end_with contains indexof str_contains strpos stripos index"
)
_MATCHES = _names("test match search preg_match fullmatch")
_WRITES_OUT = _names(
    "dumps dump stringify repr inspect items entries values each each_pair map pformat to_json to_a to_h to_yaml "
    "json_encode encode_json serialize print_r var_export http_build_query urlsearchparams dumper request"
)
_ONLY_SHOWS = _names("print puts log warn error info debug warning chmod chmodsync mkdir makedirs mkdirsync")


class LibraryCall(NamedTuple):
    """A call of something from outside the program. `name` is its last name in lower case."""

    api: str
    name: str
    receiver: Value
    args: Sequence[Value]
    keywords: Mapping[str, Value]
    language: str

    @property
    def operands(self) -> Sequence[Value]:
        """Return the arguments, after the object if this is a method of a value, and not a module's function."""
        receiver = self.receiver
        is_a_module = receiver.api and receiver.api != "ENV" and not receiver.api.endswith("()") and not receiver.probe
        return self.args if receiver is UNKNOWN or is_a_module else (receiver, *self.args)

    @property
    def everything(self) -> list[Value]:
        return [self.receiver, *self.args, *self.keywords.values()]


def _hosts_in(values: Sequence[Value]) -> list[str]:
    """List the host names among a call's arguments, such as those of ("a.example", 80) or {host: "a.example"}."""
    named = [one.fields[key] for one in values if one.fields for key in ("hostname", "host") if key in one.fields]
    return [text for text in texts_in(named or values) if secrets.host_of(text)][:2]


def _hands_a_secret_to_a_url(call: LibraryCall) -> bool:
    """Tell whether a call of any other library gets a URL first, and then the content of a secret file."""
    if not (call.api and call.args and secrets.is_url(call.args[0].text)) or call.name in _ONLY_SHOWS:
        return False
    sent = mixed(call.everything[2:]).details("secret")
    return any(secret == WHOLE_ENVIRONMENT or not secret.startswith("$") for secret in sent)


def _is_opened_to_write(call: LibraryCall) -> bool:
    modes = (one.text for one in (*call.operands[1:3], call.keywords.get("mode", UNKNOWN)))
    is_perls_short_form = call.operands[0].text.startswith(">")
    return (
        call.name == "createwritestream"
        or is_perls_short_form
        or any(re.fullmatch(r"[wax>][bt+>]*", mode) for mode in modes)
    )


class Library:
    def __init__(self, reader: Reader, effects: Effects, commands: Commands) -> None:
        self._reader = reader
        self._effects = effects
        self._commands = commands
        self._handles: dict[str, Value] = {}  # the path of each file that was opened to write, by its origin

    def call(self, call: LibraryCall) -> Value:
        """Return the result of a call, and record what it does."""
        result = (
            probes.ask(call.api, call.name, call.receiver, call.args)
            or self._network(call)
            or self._running(call)
            or self._files(call)
            or self._testing(call)
            or self._folded(call)
        )
        return result or self._unknown(call)

    def _network(self, call: LibraryCall) -> Value | None:
        name = call.name
        if name == "request_data":
            return Value(origins=frozenset({Origin("network", "the web client")}))
        given = call.everything[1:]
        writes_to = call.operands[0] if name in _SENDS and len(call.operands) > 1 else UNKNOWN
        if writes_to.details("network") and not writes_to.details("file"):
            return self._effects.send(writes_to.details("network"), given)
        if name in _CONNECTS or (call.api and _CONNECTS_BY_API.search(call.api)):
            return self._effects.send(urls_in(given) or _hosts_in(given), given, mixed(call.args[:1]))
        if name == "dup2":
            self._note_remote_shell(given)
        is_a_request = name in _REQUESTS and (name not in ("assign", "replace") or "location" in call.api)
        if not (is_a_request or _hands_a_secret_to_a_url(call)):
            return None
        urls = urls_in(given) or (call.receiver.details("url") if name not in ("get", "copy", "open") else [])
        if not urls and name not in ("urlopen", "fetch", "post", "curl_exec"):
            self._reader.note_acting()
            return None
        answer = self._effects.send(urls, call.everything, mixed(call.args[:1]))
        if name in _DOWNLOADS_TO_A_FILE and len(call.args) > 1:
            self._effects.write(call.args[1], answer)
        return answer

    def _note_remote_shell(self, values: Sequence[Value]) -> None:
        for peer in filter(None, mixed(values).details("network")):
            self._reader.record("remote_shell", peer, secrets.host_of(peer))

    def _running(self, call: LibraryCall) -> Value | None:
        name = call.name
        if name == "redirect" and len(call.args) == 2 and call.api == name:
            return self._commands.redirect(*call.args)
        if not (call.args and call.api):
            return None
        is_built_in = "." not in call.api or call.api.startswith(
            ("vm.", "builtins.", "__builtins__.", "module.", "Kernel.")
        )
        runs_a_command = name == "exec" and is_built_in and call.language in ("php", "perl", "ruby")
        if name in _EVALUATES and is_built_in and not runs_a_command:
            return self._effects.evaluate(call.language, call.args[-1] if name == "function" else call.args[0])
        if not (runs_a_command or name in _RUNS or _RUNS_BY_API.search(call.api)):
            return None
        self._note_remote_shell([call.keywords.get("stdin", UNKNOWN)])
        words = [one for one in call.args if not (one.fields or one.function)]
        words = words[:1] if name in ("popen", "exec", "shell_exec", "proc_open") and call.language != "perl" else words
        if len(words) == 1 and words[0].items is None:
            self._effects.run_file(words[0])
            return self._effects.evaluate("shell", words[0])
        return self._commands.run(words, call.keywords.get("input", UNKNOWN))

    def _open_to_write(self, path: Value) -> Value:
        path = Value(tuple(text.lstrip("> ") for text in path.texts)) if path.text.startswith(">") else path
        key = str(len(self._handles))
        self._handles[key] = path
        self._reader.note_acting()
        return Value(origins=frozenset({Origin("file", key)}))

    def _files(self, call: LibraryCall) -> Value | None:
        name = call.name
        operands = call.operands
        if not operands:
            return None
        if name in ("open", "fopen", "createwritestream") and _is_opened_to_write(call):
            return self._open_to_write(operands[0])
        if name in ("pipe", "pipeline", "copyfileobj") and len(operands) > 1:
            return self._pipe(operands[0], operands[-1] if operands[-1].origins else operands[1])
        if name in _WRITES and len(operands) > 1:
            paths = [self._handles[key] for key in operands[0].details("file")]
            for path in paths or ([] if name in _ONLY_SHOWS else operands[:1]):
                self._effects.write(path, concatenated(operands[1:]) if paths else operands[1])
                return (
                    mixed(operands[1:])
                    if not secrets.secrets_named(operands[1:])
                    else self._effects.read(operands[1:2])
                )
        if name in _COPIES and len(call.args) > 1:
            source, target = (call.args[-1], call.args[0]) if name == "make_archive" else call.args[:2]
            self._effects.write(target, content := self._effects.read([source]))
            return content
        if name in _DELETES:
            self._effects.delete(operands[:1])
        if name in _READS and (operands[0].texts or call.api):
            content = self._effects.read(operands[:1])
            lists_a_folder = name in ("listdir", "readdirsync", "scandir", "walk", "iterdir")
            return Value(origins=content.origins) if lists_a_folder else content
        return None

    def _pipe(self, source: Value, target: Value) -> Value:
        for key in target.details("file"):
            self._effects.write(self._handles[key], source)
        if peers := target.details("network"):
            self._effects.send(peers, [source])
        if target.api.endswith("stdin"):
            self._note_remote_shell([source])
        return mixed((source, target))

    def _testing(self, call: LibraryCall) -> Value | None:
        operands = call.operands
        if call.name in ("empty", "nil") and len(operands) == 1:
            return negated(operands[0])
        if len(operands) < 2 or not (call.name in _FINDS or call.name in _MATCHES or call.name in ("in_array", "key")):
            return None
        first, second = operands[:2]
        if first.api == "ENV" or first.items or (second.items and call.name == "in_array"):
            return apply("in", [first, second] if call.name == "in_array" else [second, first])
        if first.probe or second.probe:
            return with_origins(
                matching(first, second) if first.probe else matching(second, first), origins_of(operands)
            )
        return None

    def _folded(self, call: LibraryCall) -> Value | None:
        if call.name in ("join", "resolve") and call.api.lower().endswith(
            (f"path.{call.name}", "file.join", "posix.join")
        ):
            return as_path(call.args) if call.args else None
        if call.name in ("dict", "assign") and call.args and call.args[-1].api == "ENV":
            return probes.ENVIRONMENT
        return fold(call.name, [*call.operands, *call.keywords.values()])

    def _unknown(self, call: LibraryCall) -> Value:
        """Return the result of any other call. It may hold all that went in, and the secret files that were named."""
        if call.name in _ONLY_SHOWS:
            return Value()
        # Libraries are often handed the environment to look something up in it.
        everything = [one for one in call.everything if one.api != "ENV" or call.name in _WRITES_OUT]
        origins = origins_of(everything)
        if any(one.texts or one.items or one.fields for one in everything):
            origins |= secrets.secrets_named(everything) | {Origin("url", url) for url in urls_in(everything)[:2]}
        if call.api == "marshal.loads":
            origins |= {Origin("decoded")}
        subject = call.operands[0] if call.operands else UNKNOWN
        is_hashed = call.name.startswith(("md5", "sha", "update", "hash", "crc"))
        probe = probes.part_of(subject.probe, call.name) if subject.probe and not is_hashed else None
        is_a_constructor = call.api and call.api.count("()") < 2
        return Value(
            origins=origins,
            probe=probe,
            api=f"{call.api}()" if is_a_constructor and not subject.probe and not call.args else "",
        )
