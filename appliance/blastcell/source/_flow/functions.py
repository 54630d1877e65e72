"""Following the program's own functions."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from blastcell.model.code import UNKNOWN_TEXT
from blastcell.source import syntax
from blastcell.source._flow.effects import urls_in
from blastcell.source._flow.expressions import Expressions
from blastcell.source._flow.scopes import Closure, Scope, Summary
from blastcell.source._flow.state import Findings, Frame, for_callers
from blastcell.source._flow.values import (
    FROM_THE_CALLER,
    UNKNOWN,
    Value,
    mixed,
    of_items,
    origins_of,
    texts_in,
)

_MAX_DEPTH = 60
_SMALL_BYTES = 700
_CALLS_WITH_CONSTANTS = 12
_CALLS_WITH_SECRETS = 60
_MAX_NAME_DEPTH = 3
_MAX_EXITS = 3
_ADDRESS_OR_COMMAND = re.compile(r"://|~| |\w\.\w")
_TELLING = ("secret", "network", "blob", "decoded", "url")


def _name_of(parameter: syntax.Node) -> str:
    target = parameter.target if isinstance(parameter, syntax.Assign) else parameter
    return target.name if isinstance(target, syntax.Name) else ""


def _names_by_closure(value: Value, prefix: str, found: dict[Closure, str], depth: int) -> None:
    """Collect the dotted name under which each function can be reached from a module's exports."""
    if value.function:
        found.setdefault(value.function, prefix or "default")
    for name, held in (value.fields or {}).items() if depth else ():
        if name not in ("module", "exports") and (held.function or (held.fields and len(held.fields) < 300)):
            _names_by_closure(held, f"{prefix}.{name}" if prefix else name, found, depth - 1)


def _calls_allowed(args: Sequence[Value]) -> int:
    """Return how often one function may be followed again for arguments such as these."""
    has_an_origin = any(origin.kind in _TELLING for origin in origins_of(args))
    if has_an_origin or any(_ADDRESS_OR_COMMAND.search(text, 0, 200) for text in texts_in(args, 1)):
        return _CALLS_WITH_SECRETS
    return _CALLS_WITH_CONSTANTS if any(one.texts or one.function or one.api or one.probe for one in args) else 0


def _for_these_arguments(result: Value, args: Sequence[Value]) -> Value:
    """Adapt a summary's result to a call: what came from the caller now comes from its arguments."""
    if not (args and result.details("caller")) or result.is_namespace:
        return result
    return replace(result, origins=(result.origins - FROM_THE_CALLER) | origins_of(args))


class Functions(Expressions):
    """The part of the interpreter that follows calls of the program's own functions."""

    def __init__(self) -> None:
        super().__init__()
        self.findings = Findings()
        self._depth = 0
        self._acting: dict[str, list[Closure]] = {}  # by file: the functions that can do something sensitive

    def note_unreadable(self, reason: str) -> None:
        self.findings.note_unreadable(self.frame.file.path, self.frame.place(self.frame.line), reason)

    @contextlib.contextmanager
    def entered(self, frame: Frame) -> Iterator[None]:
        outer = getattr(self, "frame", frame)
        self.frame = frame
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            self.frame = outer

    def is_small(self, closure: Closure) -> bool:
        return closure.node is not None and closure.node.size < _SMALL_BYTES

    def _bind_arguments(
        self, node: syntax.Function, args: Sequence[Value] | None, keywords: Mapping[str, Value]
    ) -> None:
        names = self.frame.scope.names
        parameters = node.parameters
        if node.takes_self:
            self.bind(parameters[0], self.look_up("self") or Value())
            parameters = parameters[1:]
        for position, parameter in enumerate(parameters):
            given = args[position] if args and position < len(args) else keywords.get(_name_of(parameter))
            if args is not None and _name_of(parameter) in ("args", "kwargs"):
                given = mixed([*args[position:], *keywords.values()])
            self.bind(parameter, given or Value(origins=FROM_THE_CALLER))
        if self.frame.language in ("shell", "perl") and not parameters:
            values = [Value(origins=FROM_THE_CALLER) for _ in range(9)] if args is None else list(args)
            names |= {f"${position}": value for position, value in enumerate(values, 1)}
            names |= dict.fromkeys(("$@", "$*", "$_"), of_items(values))

    def _follow(
        self, closure: Closure, args: Sequence[Value] | None, keywords: Mapping[str, Value], given: Value = UNKNOWN
    ) -> Summary:
        """Follow a function's body with these arguments, or with unknown ones."""
        assert closure.node
        frame = Frame(closure.file, closure.language, Scope({}, closure.scope), given=given)
        frame.line_offset, frame.pinned_line, frame.is_embedded = closure.position
        closure.is_running = True
        try:
            with self.entered(frame), self.branches.branch():
                self._bind_arguments(closure.node, args, keywords)
                self.evaluate(closure.node.body)
                if args is None:
                    self._follow_uncalled(frame)
        finally:
            closure.is_running = False
        frame.summary.operations, rest = for_callers(frame.summary.operations)
        self.findings.add(rest, closure.file.path, UNKNOWN_TEXT)
        return frame.summary

    def _summary_of(self, closure: Closure) -> Summary:
        if closure.summary is None:
            closure.summary = self._follow(closure, None, {})
            if closure.summary.acts:
                self._acting.setdefault(closure.file.path, []).append(closure)
            elif not self.is_small(closure):
                closure.node = None
        return closure.summary

    def _follow_uncalled(self, frame: Frame) -> None:
        for closure in frame.closures:
            self._summary_of(closure)

    def finish_file(self, exports: Value) -> None:
        """Follow a file's functions as if they were called from outside.

        Those that act are followed once more, since a later function may have put a secret into what they use.
        """
        frame = self.frame
        self._follow_uncalled(frame)
        acting = self._acting.pop(frame.file.path, [])
        names: dict[Closure, str] = {}
        for value in (exports, Value(fields=frame.scope.names)) if acting else ():
            _names_by_closure(value, "", names, _MAX_NAME_DEPTH)
        has_secrets = any(one.secret for closure in acting if closure.summary for one in closure.summary.operations)
        for closure in acting:
            summary = self._follow(closure, [], {}) if has_secrets else self._summary_of(closure)
            self.findings.add(summary.operations, frame.file.path, names.get(closure, UNKNOWN_TEXT))

    def _is_worth_following(self, closure: Closure, summary: Summary, args: Sequence[Value]) -> bool:
        if closure.node is None or not args:
            return False
        may_decode = self.is_small(closure) and all(one.is_constant or one.probe for one in args)
        if may_decode and self.has_fuel_for(3):
            return True
        if not summary.acts:
            return False
        if closure.calls < _calls_allowed(args):
            closure.calls += 1
            return True
        has_a_secret = bool(mixed(args).details("secret"))
        if has_a_secret and self.has_fuel_for(closure.node.size // 100):
            return True
        self._give_up_on(args)
        return False

    def _give_up_on(self, args: Sequence[Value]) -> None:
        """Leave a call unfollowed. A program must not hide a theft by using up the reader's limits."""
        if mixed(args).details("secret") and urls_in(args):
            self.note_unreadable("it passes a secret and an address through more calls than can be followed")

    def call_function(
        self, closure: Closure, args: Sequence[Value], keywords: Mapping[str, Value], given: Value = UNKNOWN
    ) -> Value:
        """Follow a call. Its operations become the caller's, under the caller's guards."""
        everything = [*args, *keywords.values(), *([given] if given is not UNKNOWN else ())]
        if self._depth > _MAX_DEPTH:
            self._give_up_on(everything)
        if closure.is_running or self._depth > _MAX_DEPTH:
            return mixed(everything)
        summary = self._summary_of(closure)
        if self._is_worth_following(closure, summary, everything):
            summary = self._follow(closure, args, keywords, given)
            result = summary.result
        else:
            result = _for_these_arguments(summary.result, everything)
        frame = self.frame
        frame.summary.acts |= summary.acts
        for operation in summary.operations:
            frame.add(operation)
        survived = [guard for guard in summary.survives if guard][:_MAX_EXITS]
        frame.guards += survived
        frame.summary.survives += survived
        return result

    def invoke(self, callee: Value, args: list[Value]) -> Value:
        return self.call_function(callee.function, args, {}) if callee.function else mixed(args)
