"""Walking structures in DER for which asn1crypto has no description."""

from collections.abc import Iterator

from asn1crypto import parser


def contents(encoded: bytes) -> bytes:
    """Return a value without its tag and its length."""
    return bytes(parser.parse(encoded)[4])


def children(encoded: bytes) -> Iterator[bytes]:
    """Yield the values in a sequence, a set or an explicit tag."""
    rest = memoryview(contents(encoded))
    while rest:
        length = parser.peek(bytes(rest))
        yield bytes(rest[:length])
        rest = rest[length:]
