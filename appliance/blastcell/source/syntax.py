"""The small syntax that every language is translated to. Each node is an expression."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Node:
    __slots__ = ()


@dataclass(slots=True)
class Constant(Node):
    value: str | float | None


@dataclass(slots=True)
class Name(Node):
    """A variable or a function. In Ruby a bare name `may_call` the function that it names."""

    name: str
    may_call: bool = False


@dataclass(slots=True)
class Variable(Node):
    """A shell's variable, which comes from the environment unless the script has set it."""

    name: str


@dataclass(slots=True)
class Member(Node):
    """An attribute or an element."""

    owner: Node
    key: Node


@dataclass(slots=True)
class Call(Node):
    callee: Node
    args: list[Node]
    line: int
    keywords: dict[str, Node] = field(default_factory=dict)


@dataclass(slots=True)
class Operation(Node):
    """An operator and its operands. `concat` joins text, and `mix` is any construct that passes data on."""

    operator: str
    operands: list[Node]


@dataclass(slots=True)
class Collection(Node):
    """A list, or a mapping if it has `keys`."""

    items: list[Node]
    keys: list[Node | None] | None = None


@dataclass(slots=True)
class Assign(Node):
    """An assignment. Unless it `is_local`, it changes the variable in the scope that already has it."""

    target: Node
    value: Node
    line: int
    is_local: bool = True


@dataclass(slots=True)
class Block(Node):
    """Statements. Its value is that of the last one, or all of their output if it `prints`, as a shell's does."""

    statements: list[Node]
    prints: bool = False


class Test(NamedTuple):
    """A condition and its place in the source. `forced` has the texts that make it fail and hold, in that order."""

    node: Node
    line: int
    text: str
    span: tuple[int, int] | None = None
    forced: tuple[str, str] = ("", "")


@dataclass(slots=True)
class If(Node):
    """A choice. `and` and `or` are choices too, whose missing branch gives the value of the test."""

    test: Test
    then: Node | None
    otherwise: Node | None
    is_operator: bool = False


@dataclass(slots=True)
class ForEach(Node):
    """A loop over a collection, whose value is the list of its body's values. One that `may_decode` is unrolled."""

    target: Node
    collection: Node
    body: Node
    may_decode: bool


@dataclass(slots=True)
class While(Node):
    test: Test
    body: Node
    may_decode: bool


@dataclass(slots=True)
class Leave(Node):
    """A statement after which the rest of its block does not run: a return, a throw, a break or an exit.

    A yield gives a result too, but the block goes on.
    """

    how: str
    value: Node | None = None


@dataclass(slots=True)
class Function(Node):
    """A function. A method of Python's `takes_self` as its first parameter. `size` is in bytes of source."""

    name: str
    parameters: list[Node]
    body: Node
    size: int
    takes_self: bool = False


@dataclass(slots=True)
class Class(Node):
    name: str
    body: Node


@dataclass(slots=True)
class Import(Node):
    """A module. With `into_scope`, all of its names become the importer's."""

    module: Node
    into_scope: bool = False


@dataclass(slots=True)
class Command(Node):
    """A shell's command. Its value is its output."""

    words: list[Node]
    line: int


@dataclass(slots=True)
class Pipe(Node):
    """Runs `reader` with the value of `writer` as its input."""

    writer: Node
    reader: Node


@dataclass(slots=True)
class Embedded(Node):
    """Code in another language that begins at `line`, such as a page's script."""

    language: str
    code: bytes
    line: int


NOTHING = Constant(None)
