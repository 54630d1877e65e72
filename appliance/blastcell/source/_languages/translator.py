"""What the translators of all languages share."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, ClassVar

from tree_sitter import Node as Parsed

from blastcell.source import syntax
from blastcell.source.syntax import NOTHING, Node

_MAX_CONDITION = 160
_MAX_DECODER_BYTES = 800
_DECODES = re.compile(rb"(?i)\b(chr|ord|bytes|bytearray|pack|charAt)\b|CharCode|CodePoint|\[char\]|\^|-bxor")
_ESCAPE = re.compile(
    r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|[ux]\{([0-9a-fA-F]{1,4})\}|([0-7]{1,3})|(.))", re.DOTALL
)
_ESCAPED_LETTERS = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
COMPARISONS = {
    "===": "==", "eq": "==", "is": "==", "-eq": "==", "=": "==",
    "!==": "!=", "ne": "!=", "is not": "!=", "-ne": "!=", "<>": "!=",
    "lt": "<", "-lt": "<", "le": "<=", "-le": "<=", "gt": ">", "-gt": ">", "ge": ">=", "-ge": ">=",
    "-match": "=~", "-like": "=~", "-notmatch": "!~", "-notlike": "!~", "-in": "in", "-notin": "not in",
    ".": "concat", "-bxor": "^", "//": "/",
}  # fmt: skip
_AND = ("&&", "and", "-and", "-a")
_OR = ("||", "or", "-or", "-o", "??")


def _unescaped(escape: re.Match[str]) -> str:
    if hexadecimal := escape[1] or escape[2] or escape[3]:
        return chr(int(hexadecimal, 16))
    if escape[4]:
        return chr(int(escape[4], 8))
    if escape[5].isalpha() and escape[5] not in _ESCAPED_LETTERS:
        return escape[0]
    return _ESCAPED_LETTERS.get(escape[5], escape[5])


def unescape(text: str) -> str:
    """Undo the backslash escapes that most languages took from C."""
    return _ESCAPE.sub(_unescaped, text) if "\\" in text else text


def line_of(node: Parsed) -> int:
    return node.start_point[0] + 1


def call(name: str, args: list[Node], node: Parsed) -> Node:
    """Make a call of a built-in function, for a construct that has syntax of its own."""
    return syntax.Call(syntax.Name(name), args, line_of(node))


def attribute(owner: Node, name: str) -> Node:
    return syntax.Member(owner, syntax.Constant(name))


class Translator:
    """Translates one parsed file. A method `on_TYPE` handles the nodes of that type.

    Any other node only passes on what its children give, so an unknown construct never hides the code inside it.
    """

    FALSE_AND_TRUE: ClassVar[tuple[str, str]] = ("false", "true")
    IGNORED: ClassVar[Collection[str]] = ("comment",)
    BLOCKS: ClassVar[Collection[str]] = ()
    _handlers: ClassVar[dict[str, Callable[[Any, Parsed], Node]]]

    def __init_subclass__(cls) -> None:
        cls._handlers = {name.removeprefix("on_"): getattr(cls, name) for name in dir(cls) if name.startswith("on_")}
        cls._handlers |= dict.fromkeys(cls.BLOCKS, cls.block)
        cls._handlers |= dict.fromkeys(cls.IGNORED, lambda *_: NOTHING)

    def __init__(self, source: bytes) -> None:
        self.source = source

    def translate(self, node: Parsed | None) -> Node:
        if node is None:
            return NOTHING
        if handler := self._handlers.get(node.type):
            return handler(self, node)
        children = self.children(node)
        return children[0] if len(children) == 1 else syntax.Operation("mix", children)

    def parts(self, node: Parsed | None) -> list[Parsed]:
        """Return a node's named children, without comments."""
        return [child for child in node.named_children if child.type not in self.IGNORED] if node else []

    def children(self, node: Parsed | None) -> list[Node]:
        return [self.translate(child) for child in self.parts(node)]

    def field(self, node: Parsed, name: str) -> Node:
        return self.translate(node.child_by_field_name(name))

    def text(self, node: Parsed | None) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace") if node else ""

    def field_text(self, node: Parsed, name: str) -> str:
        return self.text(node.child_by_field_name(name))

    def statements(self, nodes: Iterable[Parsed]) -> Node:
        return syntax.Block([self.translate(node) for node in nodes])

    def block(self, node: Parsed) -> Node:
        return self.statements(self.parts(node))

    def on_ERROR(self, node: Parsed) -> Node:
        return self.block(node)

    def name(self, node: Parsed) -> Node:
        return syntax.Name(self.text(node))

    def word(self, node: Parsed) -> Node:
        return syntax.Constant(self.text(node))

    def number(self, node: Parsed) -> Node:
        text = self.text(node).replace("_", "")
        try:
            return syntax.Constant(float(int(text, 0) if text[:2].lower() in ("0x", "0o", "0b") else text))
        except (ValueError, OverflowError):
            return NOTHING

    def boolean(self, node: Parsed) -> Node:
        return syntax.Constant(float(self.text(node).lower() == "true"))

    def interpolate(
        self, start: int, end: int, expressions: Iterable[Parsed], undo: Callable[[str], str] = unescape
    ) -> Node:
        """Translate the string between two offsets, which is literal text but for these expressions."""
        parts: list[Node] = []
        for expression in expressions:
            if before := self.source[start : expression.start_byte]:
                parts.append(syntax.Constant(undo(before.decode(errors="replace"))))
            parts.append(self.translate(expression))
            start = expression.end_byte
        if start < end or not parts:
            parts.append(syntax.Constant(undo(self.source[start:end].decode(errors="replace"))))
        return parts[0] if len(parts) == 1 else syntax.Operation("concat", parts)

    def test(self, node: Parsed | None, translated: Node | None = None) -> syntax.Test:
        """Make the test for a condition. Its parentheses stay in place when it is forced."""
        if node is None:
            return syntax.Test(NOTHING, 0, "")
        if node.type == "parenthesized_expression" and node.named_child_count == 1:
            node = node.named_children[0]
        start = node.start_byte
        shown = self.source[start : min(node.end_byte, start + _MAX_CONDITION)].decode(errors="replace")
        span = (start, node.end_byte)
        return syntax.Test(translated or self.translate(node), line_of(node), shown, span, self.FALSE_AND_TRUE)

    def choice(self, node: Parsed, then: str = "consequence", otherwise: str = "alternative") -> syntax.If:
        """Translate a node that has a condition and two branches, which are named by their fields."""
        test = self.test(node.child_by_field_name("condition"))
        return syntax.If(test, self.field(node, then), self.field(node, otherwise))

    def chain(self, branches: Sequence[tuple[syntax.Test | None, Node]]) -> Node:
        """Nest the branches of an if with its else-ifs. A branch without a test is the else."""
        result: Node = NOTHING
        for test, body in reversed(branches):
            result = syntax.If(test, body, result) if test else body
        return result

    def cases(self, subject: Parsed | None, cases: Iterable[tuple[Sequence[Parsed], Node]]) -> Node:
        """Translate a switch. Each case has its patterns, of which the default has none."""
        value = syntax.Name("the subject of a switch")
        outer = self.test(subject)
        branches: list[Node] = [syntax.Assign(value, outer.node, outer.line)]
        for patterns, body in cases:
            if not patterns:
                branches.append(syntax.If(syntax.Test(NOTHING, outer.line, ""), body, NOTHING))
                continue
            first = self.text(patterns[0])[:_MAX_CONDITION]
            matches = syntax.Operation("matches", [value, *map(self.translate, patterns)])
            test = syntax.Test(matches, line_of(patterns[0]), f"{outer.text} matches {first}", outer.span, ("", first))
            branches.append(syntax.If(test, body, NOTHING))
        return syntax.Block(branches)

    def error_handler(self, node: Parsed) -> Node:
        """Translate a clause that runs only after an error."""
        return syntax.If(syntax.Test(NOTHING, line_of(node), "an error was raised"), self.block(node), NOTHING)

    def binary(self, operator: str, left: Parsed | None, right: Node) -> Node:
        if operator in _AND:
            return syntax.If(self.test(left), right, None, is_operator=True)
        if operator in _OR:
            return syntax.If(self.test(left), None, right, is_operator=True)
        return syntax.Operation(COMPARISONS.get(operator, operator), [self.translate(left), right])

    def binary_by_fields(self, node: Parsed) -> Node:
        operator = self.field_text(node, "operator")
        return self.binary(operator, node.child_by_field_name("left"), self.field(node, "right"))

    def unary(self, node: Parsed) -> Node:
        operator = self.text(node.children[0])
        operand = self.translate(node.children[-1])
        if operator in ("!", "not", "-not"):
            return syntax.Operation("not", [operand])
        return syntax.Operation("-", [syntax.Constant(0), operand]) if operator == "-" else operand

    def increment(self, node: Parsed) -> Node:
        target = self.translate(node.named_children[0])
        step = syntax.Constant(1 if "++" in self.text(node) else -1)
        return syntax.Assign(target, syntax.Operation("+", [target, step]), line_of(node), is_local=False)

    def assignment(self, node: Parsed, *, is_local: bool) -> Node:
        """Translate `a = b`, or `a += b` and its like."""
        left = node.child_by_field_name("left")
        value = self.field(node, "right")
        if operator := self.field_text(node, "operator").removesuffix("="):
            value = self.binary(operator, left, value)
        return syntax.Assign(self.translate(left), value, line_of(node), is_local)

    def may_decode(self, loop: Parsed) -> bool:
        """Tell whether a loop looks like one that decodes text, and so is worth following turn by turn."""
        is_small = loop.end_byte - loop.start_byte < _MAX_DECODER_BYTES
        return is_small and bool(_DECODES.search(self.source, loop.start_byte, loop.end_byte))

    def function(self, node: Parsed, name: str, parameters: list[Node], body: Node) -> syntax.Function:
        return syntax.Function(name, parameters, body, node.end_byte - node.start_byte)

    def definition(self, node: Parsed, function: syntax.Function | syntax.Class) -> Node:
        return syntax.Assign(syntax.Name(function.name), function, line_of(node))
