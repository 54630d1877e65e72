"""Following the program's own functions."""

import contextlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence

from blastcell.model.code import UNKNOWN_TEXT
from blastcell.source import syntax
from blastcell.source._flow.expressions import Expressions
from blastcell.source._flow.scopes import Closure, Scope, Summary
from blastcell.source._flow.state import Frame, distinct
from blastcell.source._flow.values import (
    FROM_THE_CALLER,
    UNKNOWN,
    Value,
    mixed,
    of_items,
    origins_of,
    texts_in,
    with_origins,
)

_MAX_DEPTH = 60
_SMALL_BYTES = 700
_CALLS_WITH_CONSTANTS = 12
_CALLS_WITH_SECRETS = 60
_MAX_NAME_DEPTH = 3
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


class Functions(Expressions):
    """The part of the interpreter that follows calls of the program's own functions."""

    def __init__(self) -> None:
        super().__init__()
        self._depth = 0
        self._acting: dict[str, list[Closure]] = {}  # by file: the functions that can do something sensitive

    @abstractmethod
    def report(self, frame: Frame, function: str) -> None:
        """Keep the operations of a file's top level, or of a function that may be called from outside."""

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
    ) -> Frame:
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
        frame.summary.operations = distinct(frame.summary.operations)
        return frame

    def _summary_of(self, closure: Closure) -> Summary:
        if closure.summary is None:
            frame = self._follow(closure, None, {})
            closure.summary = frame.summary
            if frame.summary.acts:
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
            again = (
                self._follow(closure, [], {})
                if has_secrets
                else Frame(frame.file, "", frame.scope, self._summary_of(closure))
            )
            self.report(again, names.get(closure, UNKNOWN_TEXT))

    def _is_worth_following(self, closure: Closure, summary: Summary, args: Sequence[Value]) -> bool:
        if closure.node is None or not args:
            return False
        if self.is_small(closure) and all(one.is_constant or one.probe for one in args) and self.has_fuel_for(3):
            return True
        if not summary.acts:
            return False
        is_telling = any(origin.kind in _TELLING for origin in origins_of(args))
        is_telling = is_telling or any("://" in text or "~" in text or " " in text for text in texts_in(args, 1))
        is_known = any(one.texts or one.function or one.api or one.probe for one in args)
        most = _CALLS_WITH_SECRETS if is_telling else _CALLS_WITH_CONSTANTS if is_known else 0
        closure.calls += closure.calls < most
        return closure.calls < most or bool(
            mixed(args).details("secret") and self.has_fuel_for(closure.node.size // 100)
        )

    def call_function(
        self, closure: Closure, args: Sequence[Value], keywords: Mapping[str, Value], given: Value = UNKNOWN
    ) -> Value:
        """Follow a call. Its operations become the caller's, under the caller's guards."""
        everything = [*args, *keywords.values(), *([given] if given is not UNKNOWN else ())]
        if closure.is_running or self._depth > _MAX_DEPTH:
            return mixed(everything)
        summary = self._summary_of(closure)
        if self._is_worth_following(closure, summary, everything):
            summary = self._follow(closure, args, keywords, given).summary
            result = summary.result
        elif summary.result.details("caller") and not summary.result.is_namespace:
            result = with_origins(summary.result, origins_of(everything))
            result.origins -= FROM_THE_CALLER - origins_of(everything) if everything else frozenset()
        else:
            result = summary.result
        frame = self.frame
        frame.summary.acts |= summary.acts
        for operation in summary.operations:
            frame.add(operation)
        survived = [guard for guard in summary.survives if guard]
        frame.guards += survived[:3]
        frame.summary.survives += survived[:3]
        return result

    def invoke(self, callee: Value, args: list[Value]) -> Value:
        return self.call_function(callee.function, args, {}) if callee.function else mixed(args)
