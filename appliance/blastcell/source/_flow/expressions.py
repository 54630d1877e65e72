"""Following expressions and statements. Both branches of every choice are followed, each under its guard."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from blastcell.model.code import Guard
from blastcell.source import syntax
from blastcell.source._flow import probes
from blastcell.source._flow.folding import items_of
from blastcell.source._flow.members import member_of
from blastcell.source._flow.operators import apply, checks_for
from blastcell.source._flow.scopes import Closure, Scope
from blastcell.source._flow.state import Branches, Frame
from blastcell.source._flow.values import (
    UNKNOWN,
    Value,
    concatenated,
    either,
    element_of,
    mixed,
    of_items,
    of_number,
    of_text,
    origins_of,
)
from blastcell.source.syntax import Node

_LEFT = Value()  # the value of a statement after which its block does not go on
_STEPS_OF_A_TURN = 10
_MAX_OUTPUTS = 20
_SELF = ("self", "this")


class Expressions(ABC):
    """The part of the interpreter that follows everything but calls and imports."""

    frame: Frame

    def __init__(self) -> None:
        self.branches = Branches()
        self.fuel = 0  # It limits the work that is done more than once: turns of loops, and further calls.
        self.handlers: dict[type[Node], Callable[[Any], Value]] = {
            syntax.Constant: self._constant,
            syntax.Name: self._name,
            syntax.Variable: self._variable,
            syntax.Member: lambda node: self.member(self.evaluate(node.owner), self.evaluate(node.key)),
            syntax.Operation: lambda node: apply(node.operator, [self.evaluate(one) for one in node.operands]),
            syntax.Collection: self._collection,
            syntax.Assign: self._assignment,
            syntax.Block: self._block,
            syntax.If: self._choice,
            syntax.ForEach: self._for_each,
            syntax.While: self._while,
            syntax.Leave: self._leave,
            syntax.Function: self._function,
            syntax.Class: self._class,
        }

    @abstractmethod
    def invoke(self, callee: Value, args: list[Value]) -> Value:
        """Follow a call of one of the program's own functions."""

    @abstractmethod
    def store(self, owner: Value, key: str, value: Value) -> None:
        """Follow an assignment to an attribute of something from outside the program, which may be an action."""

    def evaluate(self, node: Node) -> Value:
        return self.handlers[type(node)](node)

    def member(self, owner: Value, key: Value) -> Value:
        return member_of(owner, key)

    def look_up(self, name: str) -> Value | None:
        return self.frame.scope.holder_of(name).names.get(name)

    def _constant(self, node: syntax.Constant) -> Value:
        if node.value is None:
            return UNKNOWN
        return of_text(node.value) if isinstance(node.value, str) else of_number(node.value)

    def _name(self, node: syntax.Name) -> Value:
        value = (
            self.look_up(node.name)
            or self.look_up(node.name.rpartition("::")[2])
            or probes.outside(node.name.replace("::", "."))
        )
        return (
            self.invoke(value, []) if node.may_call and value.function and value.function.name == node.name else value
        )

    def _variable(self, node: syntax.Variable) -> Value:
        return self.look_up(f"${node.name}") or probes.variable(node.name)

    def _collection(self, node: syntax.Collection) -> Value:
        items = [self.evaluate(item) for item in node.items]
        if node.keys is None:
            return of_items(items)
        fields: dict[str, Value] = {}
        for key, item in zip(node.keys, items, strict=True):
            if key is not None:
                fields[self.evaluate(key).text] = item
            elif item.api == "ENV":
                return item
            elif not item.is_namespace:
                fields |= item.fields or {}
        return Value(fields=fields, origins=origins_of(items))

    def _assignment(self, node: syntax.Assign) -> Value:
        value = self.evaluate(node.value)
        self.frame.line = node.line or self.frame.line
        value = Value() if value is _LEFT or value is UNKNOWN else value
        self.bind(node.target, value, is_local=node.is_local)
        return UNKNOWN if isinstance(node.target, syntax.Variable) else value

    def bind(self, target: Node, value: Value, *, is_local: bool = True) -> None:
        """Assign a value to a variable, an attribute, or a pattern of several."""
        match target:
            case syntax.Name(name) | syntax.Variable(name):
                name = f"${name}" if isinstance(target, syntax.Variable) else name
                scope = self.frame.scope if is_local else self.frame.scope.holder_of(name)
                self.branches.set(scope.names, name, value)
            case syntax.Member(owner, key):
                self._bind_member(owner, self.evaluate(key).text, value)
            case syntax.Collection(items, keys):
                for position, item in enumerate(items):
                    key_node = keys[position] if keys else syntax.Constant(position)
                    self.bind(
                        item, self.member(value, self.evaluate(key_node)) if key_node else value, is_local=is_local
                    )
            case syntax.Assign(inner, default):
                fallback = self.evaluate(default)
                self.bind(inner, value if value.is_constant or fallback is UNKNOWN else either(fallback, value))
            case syntax.Operation(_, operands) | syntax.Block(operands):
                for operand in operands:
                    self.bind(operand, value, is_local=is_local)

    def _bind_member(self, owner_node: Node, key: str, value: Value) -> None:
        owner = self.evaluate(owner_node)
        if owner.fields is not None:
            self.branches.set(owner.fields, key, value)
            owner.origins = owner.origins if owner.is_namespace else origins_of((owner, value))
        elif owner.function is None:
            self.store(owner, key, value)
            if not owner.api or owner.api.endswith("()"):
                self.add_to(owner_node, owner, value)

    def add_to(self, node: Node, old: Value, added: Value) -> None:
        """Note that a variable, which is a list or an unknown object, now holds another value too."""
        if added.origins - old.origins and isinstance(node, syntax.Name | syntax.Member) and not old.is_namespace:
            self.bind(node, replace(old, origins=origins_of((old, added))), is_local=False)

    def _block(self, node: syntax.Block) -> Value:
        value = UNKNOWN
        outputs: list[Value] = []
        for statement in node.statements:
            value = self.evaluate(statement)
            if node.prints and (value.texts or value.origins) and len(outputs) < _MAX_OUTPUTS:
                outputs.append(value)
        return concatenated(outputs, "\n") if outputs and outputs != [value] and value is not _LEFT else value

    def guard(self, test: syntax.Test, value: Value, *, truth: bool) -> Guard:
        frame = self.frame
        text = test.text if truth or not test.text else f"not ({test.text})"
        span = test.span if test.forced[truth] and not frame.is_embedded else None
        return Guard(
            frame.file.path, frame.place(test.line), text, checks_for(value, truth=truth), span, test.forced[truth]
        )

    def under(self, guard: Guard, follow: Callable[[], Value]) -> Value:
        """Follow code that runs only if a guard is met."""
        guards = self.frame.guards
        depth = len(guards)
        guards.append(guard)
        try:
            with self.branches.branch(guard.checks):
                return follow()
        finally:
            del guards[depth:]

    def _branch(self, test: syntax.Test, tested: Value, body: Node | None, *, truth: bool) -> Value:
        if body is None or body is syntax.NOTHING:
            return tested if body is None else UNKNOWN
        exits = len(self.frame.summary.survives)
        value = self.under(self.guard(test, tested, truth=truth), lambda: self.evaluate(body))
        if value is _LEFT and None in self.frame.summary.survives[exits:]:
            self.frame.summary.survives[exits:] = [self.guard(test, tested, truth=not truth)]
        return value

    def _choice(self, node: syntax.If) -> Value:
        tested = self.evaluate(node.test.node)
        then = self._branch(node.test, tested, node.then, truth=True)
        otherwise = self._branch(node.test, tested, node.otherwise, truth=False)
        if then is _LEFT and otherwise is _LEFT:
            return _LEFT
        if then is _LEFT or otherwise is _LEFT:  # The rest of the block runs only if the other branch is taken.
            self.frame.guards.append(self.guard(node.test, tested, truth=otherwise is _LEFT))
            return then if otherwise is _LEFT else otherwise
        if not node.is_operator:
            return then if otherwise is UNKNOWN else otherwise if then is UNKNOWN else either(then, otherwise)
        is_and = node.otherwise is None
        second = then if is_and else otherwise
        both = checks_for(tested, truth=is_and) + checks_for(second, truth=is_and)
        one = checks_for(tested, truth=not is_and) or checks_for(second, truth=not is_and)
        result = either(second, tested)
        return replace(result, if_true=both, if_false=one) if is_and else replace(result, if_true=one, if_false=both)

    def has_fuel_for(self, turns: int) -> bool:
        """Take the fuel for some turns of a loop, if there is enough."""
        has_enough = self.fuel >= turns * _STEPS_OF_A_TURN
        self.fuel -= turns * _STEPS_OF_A_TURN if has_enough else 0
        return has_enough

    def _turn(self, body: Node) -> Value:
        depth = len(self.frame.guards)
        value = self.evaluate(body)
        del self.frame.guards[depth:]
        return UNKNOWN if value is _LEFT else value

    def _for_each(self, node: syntax.ForEach) -> Value:
        collection = self.evaluate(node.collection)
        items = items_of(collection) if node.may_decode else None
        if items and self.has_fuel_for(len(items)):
            results = []
            for item in items:
                self.bind(node.target, item)
                results.append(self._turn(node.body))
            return of_items(results)
        self.bind(node.target, element_of(collection))
        with self.branches.branch():
            result = self._turn(node.body)
        return Value(result.texts if "/" in result.text else (), result.origins, if_true=result.if_true)

    def _while(self, node: syntax.While) -> Value:
        tested = self.evaluate(node.test.node)
        is_counted = node.may_decode and tested.number == 1 and not isinstance(node.test.node, syntax.Constant)
        while is_counted and tested.number == 1 and self.has_fuel_for(1):
            self._turn(node.body)
            tested = self.evaluate(node.test.node)
        if is_counted and tested.number == 0:
            return UNKNOWN
        with self.branches.branch():
            result = self._turn(node.body)
        if checks_for(tested, truth=False):  # It may be waiting for a date.
            self.frame.guards.append(self.guard(node.test, tested, truth=False))
        return mixed([result])

    def leave(self, how: str, value: Value = UNKNOWN) -> Value:
        """Follow a return, a throw, a break or an exit."""
        frame = self.frame
        if how in ("return", "yield") and value is not _LEFT:
            if value.number is not None and (checks := frame.checks()):
                value = replace(value, if_true=checks) if value.number else replace(value, if_false=checks)
            frame.summary.result = either(frame.summary.result, value) if frame.has_result else value
            frame.has_result = True
        if how == "exit" and frame.guards:
            frame.summary.survives.append(None)
        return value if how == "yield" else _LEFT

    def _leave(self, node: syntax.Leave) -> Value:
        return self.leave(node.how, self.evaluate(node.value) if node.value else UNKNOWN)

    def _function(self, node: syntax.Function) -> Value:
        closure = Closure(
            node, self.frame.scope, self.frame.file, self.frame.language, node.name, self.frame.position()
        )
        self.frame.closures.append(closure)
        return Value(function=closure, fields={}, is_namespace=True)

    def _class(self, node: syntax.Class) -> Value:
        """Follow a class. One value stands for it and for all of its instances."""
        outer = self.frame.scope
        result = Value(fields={}, is_namespace=True)
        assert result.fields is not None
        self.frame.scope = Scope(result.fields, Scope(dict.fromkeys(_SELF, result), outer))
        try:
            self.evaluate(node.body)
            if self.frame.language != "ruby":  # Its methods do not see each other by their bare names.
                self.frame.scope.names = {}
        finally:
            self.frame.scope = outer
        return result
