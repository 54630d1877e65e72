"""What the usual commands of a shell, and PowerShell's cmdlets, do with their arguments and their input."""

import re
from collections.abc import Callable, Sequence

from blastcell.model.code import UNKNOWN_TEXT, OperationKind
from blastcell.source._flow import probes, secrets
from blastcell.source._flow.effects import Effects, Reader, urls_in
from blastcell.source._flow.folding import decoded, fold, formatted
from blastcell.source._flow.operators import apply, matching, negated
from blastcell.source._flow.values import (
    UNKNOWN,
    Origin,
    Probe,
    Value,
    concatenated,
    mixed,
    of_text,
    origins_of,
    with_origins,
)
from blastcell.source._languages.translator import COMPARISONS, unescape

_MAX_COMMAND = 300
_WRAPPERS = {
    "sudo",
    "nohup",
    "exec",
    "command",
    "builtin",
    "timeout",
    "nice",
    "setsid",
    "busybox",
    "xargs",
    "env",
    "start-process",
    "start",
}
_WRAPPERS_OWN = re.compile(r"-|\w+=|\d+[smh]?$")
_INTERPRETERS = {
    r"(ba|da|z|k|a)?sh|eval|source|\.|cmd": ("shell", r"-\w*c|/c"),
    r"python[\d.]*": ("python", "-c"),
    r"node(js)?": ("javascript", "-[ep]|--eval"),
    "perl": ("perl", r"-\w*e"),
    "ruby": ("ruby", "-e"),
    "php": ("php", "-r"),
    "pwsh|powershell|iex|invoke-expression": ("powershell", "-c(ommand)?"),
}
_FILTERS = ("cat", "get-content", "gc", "head", "tail", "grep", "cut", "awk", "sed", "wc")
_TAKE_CODE = ("eval", "iex", "invoke-expression")
_PROBES = {
    **dict.fromkeys(("whoami", "logname"), Probe("user")),
    **dict.fromkeys(("nproc", "getconf", "lscpu"), Probe("processors")),
    **dict.fromkeys(("locale", "get-culture"), Probe("locale")),
    "hostname": Probe("host name"),
    "free": Probe("memory"),
    "get-date": probes.NOW,
}
_PROBED_FILES = {
    "/proc/cpuinfo": Probe("processors"),
    "/proc/meminfo": Probe("memory"),
    "/etc/hostname": Probe("host name"),
}
# Options of curl, wget and Invoke-WebRequest.
_UPLOADS = re.compile(r"-T|--upload-file|--(post|body)-file|-infile", re.IGNORECASE)
_SAVES = re.compile(r"-[a-zA-Z]*[oO]|--output(-document)?|-(?i:outfile)")
_TAKES_A_VALUE = re.compile(
    r"-[a-zA-Z]*[dFHAXuTeo]|--(data|form|header|user|json|post-|request).*|-(?i:body|method|headers)"
)
_HARMFUL: dict[OperationKind, re.Pattern[str]] = {
    "persist": re.compile(
        r"(?i)schtasks.* /create|reg add .*\\run\b|(new|set)-itemproperty .*\\run\b|register-scheduledtask"
    ),
    "destroy": re.compile(
        r"(?i)(mkfs\S*|wipefs|shred) .*/dev/[sv]d|dd .*of=/dev/[sv]d"
        r"|vssadmin delete|find (/|~) .*-delete"
    ),
    "tamper": re.compile(
        r"(?i)chmod (\S*\+s|[46][0-7]{3}) .*/(ba|da)?sh$|useradd .*(-o|-u 0)\b|chpasswd"
        r"|iptables -F|ufw disable|setenforce 0"
        r"|history -c|systemctl (stop|disable|mask) (auditd|apparmor|firewalld|ufw|rsyslog)|stratum\+(tcp|ssl)://"
        r"|(set|add)-mppreference|chattr \+i|(rm|shred|truncate) .*/var/log/(\*|auth|wtmp|secure|syslog)"
    ),
}

Words = Sequence[Value]


def _program(word: Value) -> str:
    return word.text[-100:].replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


def _operands(args: Words) -> list[Value]:
    return [one for one in args if not one.text.startswith("-")]


def _after(option: re.Pattern[str] | str, args: Words) -> list[Value]:
    """Return the values of the options that match, whether they follow the option or its equals sign."""
    found: list[Value] = []
    for position, word in enumerate(args):
        name, equals, value = word.text[:2000].partition("=")
        if re.fullmatch(option, name):
            found += [of_text(value, word.origins)] if equals else args[position + 1 : position + 2]
    return found


def _test(args: Words) -> Value:
    texts = [one.text for one in args]
    if texts[:1] == ["!"]:
        return negated(_test(args[1:]))
    if len(args) >= 3:
        return apply(COMPARISONS.get(texts[1], texts[1]), [args[0], args[2]])
    if len(args) == 2 and texts[0] not in ("-n", "-z"):
        return probes.existence(args[1], is_folder=texts[0] == "-d")
    return negated(args[-1]) if texts[:1] == ["-z"] else concatenated(args[-1:])


def _date(args: Words) -> Value:
    if written := _after("-d|--date", args):
        return probes.ask("strtotime", "strtotime", UNKNOWN, written) or Value()
    return Value(probe=Probe("date", next((one.text[1:] for one in args if one.text.startswith("+")), "%c")))


def _translated(args: Words, given: Value) -> Value:
    """Fold `tr`, as far as it is used to hide text."""
    sets = [one.text.lower() for one in _operands(args)]
    if len(sets) == 2 and "n-za-m" in sets[0] + sets[1]:
        return decoded("rot13", given)
    return Value(given.texts, given.origins, probe=given.probe)


def _unpacked(program: str, args: Words, given: Value) -> Value:
    if not any(re.fullmatch(r"-\w*[dDr]\w*|--decode", one.text) for one in args) and program not in ("gunzip", "zcat"):
        return mixed([given])
    if program == "openssl" and any(re.match(r"-(aes|des|bf|k$|pass)", one.text) for one in args):
        return decoded("a cipher", given)
    return decoded(
        {"base64": "base64", "base32": "base32", "xxd": "hex", "openssl": "base64"}.get(program, "zlib"), given
    )


class Commands:
    """Follows commands. A command's value is its output, and says when it succeeds."""

    def __init__(self, reader: Reader, effects: Effects) -> None:
        self._reader = reader
        self._effects = effects
        handlers: dict[str, Callable[[str, Words, Value], Value]] = {
            "curl wget invoke-webrequest iwr invoke-restmethod irm start-bitstransfer certutil": self._request,
            "nc ncat netcat socat telnet scp rsync sftp ftp ssh dig nslookup host ping resolve-dnsname": self._connect,
            "echo printf write-output write-host": self._print,
            "tee out-file set-content add-content": self._save,
            "cp mv install copy-item move-item ln": self._copy,
            "tar zip 7z compress-archive": self._pack,
            "rm shred remove-item del rd": self._delete,
            "crontab": self._schedule,
        }
        self._handlers = {name: handler for names, handler in handlers.items() for name in names.split()}

    def run(self, words: Words, given: Value = UNKNOWN) -> Value:
        """Follow one command, whose input is `given`."""
        self._reader.note_acting()
        words = [part for word in words for part in (word.items or [word])]
        while len(words) > 1 and _program(words[0]) in _WRAPPERS and words[1].text != "-v":
            words = words[1:]
            while len(words) > 1 and _WRAPPERS_OWN.match(words[0].text):
                words = words[1:]
        if not words:
            return Value()
        if " " in words[0].text.strip() and not words[0].text.startswith(("/", UNKNOWN_TEXT, "~")):
            return self._effects.evaluate("shell", concatenated(words, " "))
        program = _program(words[0])
        if not words[0].text.strip(UNKNOWN_TEXT):
            self._effects.run_download(words[0])
        if "/" in words[0].text or "\\" in words[0].text or not words[0].is_constant:
            self._effects.run_file(words[0])
        handler = self._handlers.get(program, self._other)
        return self._ask(program, words[1:]) or handler(program, words[1:], given)

    def _ask(self, program: str, args: Words) -> Value | None:
        """Return the output of a command that only asks about the machine."""
        options = " ".join(one.text for one in args[:3])
        match program:
            case "test" | "[":
                return _test([one for one in args if one.text != "]"])
            case "test-path" if _operands(args):
                return probes.existence(_operands(args)[0])
            case "date":
                return _date(args)
            case "uname":
                return Value(probe=Probe("host name" if options == "-n" else "platform"))
            case "id":
                return Value(probe=Probe("user", "uid" if options == "-u" else ""))
            case "command" | "which" | "type" | "get-command" if args and args[-1].is_constant:
                return Value(probe=Probe("program", args[-1].text))
            case "printenv" if args and args[0].is_constant:
                return probes.variable(args[0].text)
            case "env" | "printenv" | "set" | "get-childitem" | "gci" if options.lower() in ("", "env:"):
                return probes.ENVIRONMENT
            case "get-random":
                return probes.draw("rand", _after("(?i)-max.*", args))
            case "new-object" if args:
                created = Value(api=_operands(args)[0].text if _operands(args) else "")
                return self._effects.send(self._hosts(args[1:]), ()) if "tcpclient" in created.api.lower() else created
            case "join-path":
                return fold("path", _operands(args))
        return Value(probe=_PROBES[program]) if program in _PROBES else None

    def _hosts(self, args: Words) -> list[str]:
        written = (text.removeprefix("TCP:").removeprefix("tcp:") for one in args for text in one.texts)
        return [text for text in written if secrets.host_of(text) and not text.startswith(("-", ".", "/", "~"))]

    def _request(self, program: str, args: Words, given: Value) -> Value:
        values_of_options = _after(_TAKES_A_VALUE, args)
        saved = [path for path in _after(_SAVES, args) if not secrets.is_url(path.text)]
        plain = [one for one in _operands(args) if one not in values_of_options and one not in saved]
        attached = [
            of_text(text.partition("@")[2], one.origins)
            for one in args
            for text in one.texts
            if re.match(r"([\w-]*=)?@", text)
        ]
        files = [*_after(_UPLOADS, args), *attached]
        data = [*args, given, *([self._effects.read(files)] if files else ())]
        destinations = urls_in(plain) or urls_in(args) or self._hosts(plain)
        answer = self._effects.send(destinations, data, mixed(plain))
        is_saved_by_name = program == "wget" or any(re.fullmatch(r"-[a-zA-Z]*O", one.text) for one in args)
        for path in saved or ([of_text(url) for url in destinations] if is_saved_by_name else ()):
            self._effects.write(path, answer)
        return answer

    def _connect(self, program: str, args: Words, given: Value) -> Value:
        copies = program in ("scp", "rsync")
        hosts = self._hosts([one for one in args if ":" in one.text] if copies else args)[:1]
        sources = [one for one in _operands(args)[:-1] if one not in _after("-i", args)] if copies else []
        data = [given, *args, *([self._effects.read(sources)] if sources else ())]
        offers_a_shell = any(re.match(r"(?i)-[ec]$|--(sh-)?exec|exec:", one.text) for one in args)
        for host in hosts if offers_a_shell and program in ("nc", "ncat", "netcat", "socat") else ():
            self._reader.record("remote_shell", host, secrets.host_of(host))
        for host in hosts if given.api == "interactive shell" else ():
            self._reader.record("remote_shell", host, secrets.host_of(host))
        return self._effects.send(hosts, data, mixed(args))

    def _print(self, program: str, args: Words, given: Value) -> Value:
        words = [one for one in args if one.text not in ("-n", "-e", "-ne")]
        if program == "printf" and words and words[0].texts:
            return formatted([of_text(unescape(words[0].text), words[0].origins), *words[1:]]) or mixed(words)
        return concatenated(words, " ") if words else given

    def _save(self, program: str, args: Words, given: Value) -> Value:
        paths = _operands(args)
        for path in paths if program == "tee" else paths[:1]:
            self._effects.write(path, given if program == "tee" or len(paths) == 1 else paths[1])
        return given

    def _copy(self, program: str, args: Words, given: Value) -> Value:
        if len(paths := _operands(args)) > 1:
            self._effects.write(paths[-1], self._effects.read(paths[:-1]))
        return Value()

    def _pack(self, program: str, args: Words, given: Value) -> Value:
        folders = _after("-C", args)
        beneath = [concatenated([folder, one], "/") for folder in folders[:1] for one in _operands(args)]
        content = self._effects.read([*_operands(args), *beneath])
        for archive in _operands(args):
            if not secrets.secrets_named([archive]) and not re.fullmatch(r"\w*", archive.text):
                self._effects.write(archive, content)
        return content

    def _delete(self, program: str, args: Words, given: Value) -> Value:
        self._effects.delete(_operands(args))
        return self._other(program, args, given)

    def _schedule(self, program: str, args: Words, given: Value) -> Value:
        if not any(one.text in ("-l", "-r") for one in args):
            jobs = [given, *map(self._effects.written_to, _operands(args))]
            self._effects.write(of_text("/var/spool/cron"), concatenated(jobs, "\n"))
        return Value()

    def _interpret(self, program: str, language: str, option: str, args: Words, given: Value) -> Value:
        if encoded := _after(r"(?i)-e(nc\w*|c)?", args) if language == "powershell" else None:
            code = decoded("base64", encoded[0])
            return self._effects.evaluate(
                language, Value(tuple(text.replace("\0", "") for text in code.texts), code.origins)
            )
        if code_given := [concatenated(args, " ")] if args and program in _TAKE_CODE else _after(f"(?i){option}", args):
            return self._effects.evaluate(language, code_given[0])
        scripts = [] if any(one.text in ("-s", "-", "-m") for one in args[:1]) else _operands(args)[:1]
        for script in scripts:
            self._effects.run_download(script)  # as in bash <(curl …)
            self._effects.evaluate(language, self._effects.written_to(script))
        if not scripts and not any(one.text == "-m" for one in args):
            self._effects.evaluate(language, given)
        return Value(api="interactive shell" if any(one.text == "-i" for one in args) else "")

    def _other(self, program: str, args: Words, given: Value) -> Value:
        for pattern, (language, option) in _INTERPRETERS.items():
            if re.fullmatch(pattern, program):
                return self._interpret(program, language, option, args, given)
        command = " ".join((program, *(one.text[:_MAX_COMMAND] for one in args)))[:_MAX_COMMAND]
        kinds: list[OperationKind] = [kind for kind, pattern in _HARMFUL.items() if pattern.search(command)]
        if re.fullmatch(r"[\w.+-]+", program):
            self._reader.record(kinds[0] if kinds else "run", command)
        return self._output(program, args, given)

    def _output(self, program: str, args: Words, given: Value) -> Value:
        """Return what a command that reads its files and its input puts out."""
        paths = [one for one in _operands(args) if "/" in one.text or "\\" in one.text or not one.is_constant]
        paths = _operands(args) if program in ("cat", "get-content", "gc") else paths
        source = self._effects.read(paths) if paths else given
        passed_on = source.probe if program in _FILTERS else None
        probe = next((_PROBED_FILES[one.text] for one in paths if one.text in _PROBED_FILES), passed_on)
        if program in ("base64", "base32", "xxd", "gunzip", "zcat", "gzip", "openssl"):
            return _unpacked(program, args, source)
        if program == "rev":
            return fold("reverse", [source]) or source
        if program == "tr":
            return _translated(args, given)
        if program == "find":
            names = (
                origin
                for name in _after("-i?name", args)
                for origin in secrets.secrets_named([concatenated([of_text("~"), name], "/")])
            )
            return with_origins(mixed([source]), names)
        output = Value(source.texts if program == "cat" else (), origins_of((source, given)), probe=probe)
        if program == "grep" and probe and probe.subject not in ("processors", "memory") and _operands(args):
            return with_origins(matching(output, _operands(args)[0]), output.origins)
        return output

    def redirect(self, target: Value, output: Value) -> Value:
        """Follow output into a file, or into a connection that bash opens for a path beneath /dev/tcp."""
        connection = re.match(r"/dev/(?:tcp|udp)/([^/]+)", target.text)
        if connection is None:
            if not re.fullmatch(r"/dev/null|\d|-", target.text):
                self._effects.write(target, output)
            return output
        if output.api == "interactive shell" and (host := secrets.host_of(connection[1])):
            self._reader.record("remote_shell", host, host)
        return with_origins(self._effects.send([connection[1]], [output]), {Origin("url", connection[1])})
