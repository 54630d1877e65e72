"""Following calls: of the program's own functions, of libraries, and of a shell's commands."""

import re
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from blastcell.model.code import Check, Guard, OperationKind
from blastcell.source import syntax
from blastcell.source._flow import probes
from blastcell.source._flow.commands import Commands
from blastcell.source._flow.effects import Effects, urls_in
from blastcell.source._flow.folding import items_of
from blastcell.source._flow.functions import Functions
from blastcell.source._flow.library import Library, LibraryCall
from blastcell.source._flow.values import UNKNOWN, Probe, Value, element_of, mixed, of_items, of_number

_IMPORTS = ("require", "__import__", "import_module", "createrequire")
_EXITS = re.compile(r"((sys|os|process)\.)?_?(exit|quit|abort|die)")
_MAPS = ("map", "foreach", "each", "each_char", "collect", "array_map", "filter", "flatmap")
_LISTENS = ("addeventlistener", "on", "bind")
_PAGE_EVENT = re.compile(
    r"(key|mouse|pointer|touch|drag)\w*|\w*click|wheel|scroll|contextmenu|copy|cut|paste|resize|focus|blur|input|change|submit|visibilitychange|beforeunload"
)
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct")
_NAVIGATES = re.compile(r"(^|\.)location(\.href)?$|\.(src|action)$")
_APPENDS = ("append", "push", "add", "<<")
_MAX_APPENDED = 20_000


class Calls(Functions):
    def __init__(self) -> None:
        super().__init__()
        self.records_everything = False  # for code whose surroundings are not known
        self.effects = Effects(self)
        self._commands = Commands(self, self.effects)
        self._library = Library(self, self.effects, self._commands)
        self.handlers |= {syntax.Call: self._call, syntax.Command: self._command, syntax.Pipe: self._pipe}

    @abstractmethod
    def import_module(self, name: Value) -> Value: ...

    @abstractmethod
    def evaluate_text(self, language: str, code: Value, text: str) -> Value: ...

    @abstractmethod
    def data_named(self, name: str) -> bytes | None: ...

    def record(self, kind: OperationKind, target: str = "", host: str = "", secret: str = "") -> None:
        if self.records_everything or not self.frame.is_noise(kind, target):
            self.frame.record(kind, target, host, secret)

    def note_acting(self) -> None:
        self.frame.summary.acts = True

    def store(self, owner: Value, key: str, value: Value) -> None:
        if key.startswith("on") and value.function and _PAGE_EVENT.fullmatch(key[2:]):
            self._listen(key[2:], value)
        elif self.frame.language == "javascript" and _NAVIGATES.search(f"{owner.api}.{key}"):
            self.effects.send(urls_in([value]), [value])

    def bind(self, target: syntax.Node, value: Value, *, is_local: bool = True) -> None:
        is_a_global = isinstance(target, syntax.Name) and self.frame.scope.holder_of(target.name).parent is None
        if not is_local and isinstance(target, syntax.Name) and is_a_global:
            self.store(probes.outside("window"), target.name, value)
        super().bind(target, value, is_local=is_local)

    def member(self, owner: Value, key: Value) -> Value:
        """Look something up. A function that a table gives for a fact about the machine is taken to be called."""
        if key.probe is None or not owner.fields or owner.is_namespace:
            return super().member(owner, key)
        for name, entry in owner.fields.items():
            if entry.function:
                checks = (Check(*key.probe, "==", name),)
                guard = Guard(self.frame.file.path, self.frame.place(self.frame.line), name, checks)
                self.under(guard, partial(self.invoke, entry, []))
        return replace(super().member(owner, key), function=None)

    def _pipe(self, node: syntax.Pipe) -> Value:
        written = self.evaluate(node.writer)
        before = self.frame.given
        self.frame.given = written
        try:
            return self.evaluate(node.reader)
        finally:
            self.frame.given = before

    def _command(self, node: syntax.Command) -> Value:
        given = self.frame.given
        words = [self.evaluate(word) for word in node.words]
        self.frame.line = node.line or self.frame.line
        is_powershell = self.frame.language == "powershell"
        own = self.look_up(words[0].text.lower() if is_powershell else words[0].text) or words[0]
        if own.function is None or own.function.is_running:
            return self._commands.run(words, given)
        args = [word for word in words[1:] if not (is_powershell and word.text.startswith("-"))]
        return self.call_function(own.function, args, {}, given)

    def _call(self, node: syntax.Call) -> Value:
        receiver = UNKNOWN
        if isinstance(node.callee, syntax.Member):
            receiver = self.evaluate(node.callee.owner)
            key = self.evaluate(node.callee.key)
            name = key.text[:100].lower()
            callee = self.member(receiver, key) if receiver.api != "ENV" else Value()
        else:
            callee = self.evaluate(node.callee)
            is_named_by_text = callee.texts and callee.is_constant  # PHP calls a function whose name is in a variable.
            callee = (self.look_up(callee.text) or probes.outside(callee.text[:100])) if is_named_by_text else callee
            name = callee.api.rpartition(".")[2].lower()
        args = [self.evaluate(arg) for arg in node.args]
        keywords = {key: self.evaluate(value) for key, value in node.keywords.items()}
        self.frame.line = node.line
        if receiver.function and name in ("call", "apply", "bind") and not callee.function:
            return receiver if name == "bind" else self.call_function(receiver.function, args[1:], {})
        if callee.function:
            return self.call_function(callee.function, args, keywords)
        if callee.is_namespace or (receiver.is_namespace and name == "new"):
            return self._construct(callee if callee.is_namespace else receiver, args, keywords)
        if callee.details("caller"):
            self.note_acting()
        call = LibraryCall(callee.api, name, receiver, args, keywords, self.frame.language)
        result = self._of_the_language(call) or self._of_a_library(call, callee)
        self._change_its_object(node, call, result)
        return result

    def _construct(self, instance: Value, args: list[Value], keywords: Mapping[str, Value]) -> Value:
        fields = instance.fields or {}
        for name in _CONSTRUCTORS:
            if name in fields and (constructor := fields[name].function):
                self.call_function(constructor, args, keywords)
        return instance

    def _of_the_language(self, call: LibraryCall) -> Value | None:
        """Follow a call that changes the flow of the program, or that reaches something by its name."""
        args = call.args
        if call.api and _EXITS.fullmatch(call.api):
            return self.leave("exit")
        if call.name in _IMPORTS and args:
            return probes.outside("require") if call.name == "createrequire" else self.import_module(args[0])
        if call.api == "getattr" and len(args) > 1:
            return self.member(args[0], args[1])
        if call.name == "promisify" and args:
            return args[0]
        if call.name == "get" and args and call.receiver.fields is not None:
            return self.member(call.receiver, args[0])
        functions = [one for one in call.operands if one.function or (one.api and call.name in ("map", "array_map"))]
        if call.name in _LISTENS and len(args) > 1 and functions and _PAGE_EVENT.fullmatch(args[0].text):
            return self._listen(args[0].text, functions[0])
        collections = [one for one in call.operands if one not in functions]
        return self._map(functions[-1], collections[0]) if call.name in _MAPS and functions and collections else None

    def _listen(self, event: str, handler: Value) -> Value:
        frame = self.frame
        guard = Guard(frame.file.path, frame.place(frame.line), f"the event {event} occurs", (Check("event", event),))
        return self.under(guard, lambda: self.invoke(handler, [Value(probe=Probe("event", event))]))

    def _map(self, function: Value, collection: Value) -> Value:
        def apply(args: list[Value]) -> Value:
            if function.function:
                return self.invoke(function, args)
            name = function.api.rpartition(".")[2].lower()
            return self._library.call(LibraryCall(function.api, name, UNKNOWN, args[:1], {}, self.frame.language))

        items = items_of(collection)
        is_small = function.function is None or self.is_small(function.function)
        if items and is_small and collection.is_constant and self.has_fuel_for(len(items)):
            return of_items([apply([item, of_number(position)]) for position, item in enumerate(items)])
        result = apply([element_of(collection)])
        return Value(result.texts if "/" in result.text else (), result.origins | collection.origins)

    def _of_a_library(self, call: LibraryCall, callee: Value) -> Value:
        """Follow a library's call. A function that is passed to it is taken to be called with its result."""
        if callee.probe and callee.api:
            return Value(probe=callee.probe)
        result = self._library.call(call)
        for callback in call.everything[1:]:
            if callback.function:
                handed = Value(origins=result.origins)
                returned = self.invoke(callback, [handed, handed, handed])
                result = mixed((result, returned)) if returned.origins - result.origins else result
        return result

    def _change_its_object(self, node: syntax.Call, call: LibraryCall, result: Value) -> None:
        """Note what a call may have put into its object, or into the handle that is its first argument."""
        if not isinstance(node.callee, syntax.Member):
            if call.name.startswith(("curl_setopt", "socket_connect", "array_push", "push")) and node.args:
                self.add_to(node.args[0], call.args[0], result)
            return
        receiver = call.receiver
        if receiver.items is not None and call.name in _APPENDS and len(receiver.items) < _MAX_APPENDED:
            receiver.items += call.args
            receiver.origins = mixed((receiver, *call.args)).origins
        elif result.origins and not receiver.texts and (not receiver.api or receiver.api.endswith("()")):
            is_a_session = call.name in ("get", "post", "put", "request") and result.details("network")
            if not is_a_session:
                self.add_to(node.callee.owner, receiver, result)
