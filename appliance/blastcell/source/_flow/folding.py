"""Working out what the usual functions on text give: decoding, joining, cutting and replacing."""

import base64
import bz2
import codecs
import lzma
import re
import zlib
from collections.abc import Callable, Sequence
from urllib.parse import unquote

from blastcell.model.code import UNKNOWN_TEXT
from blastcell.source._flow.values import (
    MAX_TEXT,
    Origin,
    Value,
    concatenated,
    mixed,
    of_items,
    of_number,
    of_text,
    origins_of,
    with_origins,
)

_MAX_ITEMS = 200_000
_FAILURES = (ValueError, LookupError, ArithmeticError, OSError, EOFError, zlib.error, lzma.LZMAError)
_FIELD = re.compile(r"\{(\w*)[^{}]{0,20}\}|%[-\d.]{0,6}[sdr]")
_DECODED = frozenset({Origin("decoded")})

Fold = Callable[[Sequence[Value]], Value | None]


def _base64(data: bytes) -> bytes:
    return base64.b64decode(data.translate(bytes.maketrans(b"-_", b"+/")) + b"==")


def _decompress(data: bytes) -> bytes:
    if data.startswith(b"BZh"):
        return bz2.BZ2Decompressor().decompress(data, MAX_TEXT)
    if data.startswith(b"\xfd7zXZ"):
        return lzma.LZMADecompressor(memlimit=1 << 28).decompress(data, MAX_TEXT)
    has_a_header = data.startswith((b"\x1f\x8b", b"\x78"))
    return zlib.decompressobj(47 if has_a_header else -15).decompress(data, MAX_TEXT)


_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "base64": _base64,
    "base32": base64.b32decode,
    "base85": base64.b85decode,
    "ascii85": base64.a85decode,
    "hex": lambda data: bytes.fromhex(data.decode()),
    "rot13": lambda data: codecs.decode(data.decode("latin-1"), "rot13").encode("latin-1"),
    "zlib": _decompress,
    "url": lambda data: unquote(data.decode("latin-1"), "latin-1").encode("latin-1"),
}
_CODEC_NAMES = {
    "base64": "b64decode urlsafe_b64decode standard_b64decode decodebytes a2b_base64 atob base64_decode decode_base64 "
    "decode64 strict_decode64 urlsafe_decode64 frombase64string",
    "base32": "b32decode",
    "base85": "b85decode",
    "ascii85": "a85decode",
    "hex": "fromhex unhexlify a2b_hex b16decode hex2bin",
    "rot13": "str_rot13",
    "zlib": "decompress inflate inflatesync inflaterawsync gunzipsync unzipsync gzinflate gzuncompress gzdecode",
    "url": "unquote unescape decodeuricomponent decodeuri urldecode rawurldecode uri_unescape",
    "": "decrypt openssl_decrypt createdecipheriv createdecipher brotlidecompresssync",
}
_CODEC_OF = {name: codec for codec, names in _CODEC_NAMES.items() for name in names.split()}
# How the second argument of `decode`, `Buffer.from` or `pack` names a codec.
_CODEC_ARGUMENTS = {"base64": "base64", "base64url": "base64", "m": "base64", "m0": "base64", "hex": "hex", "h*": "hex"}
_CODEC_ARGUMENTS |= {"rot13": "rot13", "rot_13": "rot13", "zlib": "zlib"}


def decoded(codec: str, value: Value) -> Value:
    """Decode a value. If that cannot be done, the result is noted as decoded from something unknown."""
    try:
        if value.texts and value.is_constant:
            return of_text(_CODECS[codec](value.text.encode("latin-1")).decode("latin-1"), value.origins)
    except _FAILURES:
        pass
    return Value(origins=value.origins | _DECODED) if codec != "url" else value


def number_of(value: Value) -> float | None:
    """Return a value's number, also if it is written as text."""
    if value.number is not None or not value.texts:
        return value.number
    return float(value.text) if re.fullmatch(r"-?[0-9]{1,20}(\.[0-9]{1,20})?", value.text) else None


def items_of(value: Value) -> list[Value] | None:
    """Return the elements of a known list, or the characters of a known text. Each character has its code too."""
    if value.items is not None or not (value.texts and value.is_constant) or len(value.text) > _MAX_ITEMS:
        return value.items
    return [Value((character,), number=float(ord(character))) for character in value.text]


def _each_text(change: Callable[[str], str]) -> Fold:
    def fold(args: Sequence[Value]) -> Value | None:
        first = args[0]
        return Value(tuple(map(change, first.texts)), first.origins, probe=first.probe) if first.texts else None

    return fold


def _characters(args: Sequence[Value]) -> Value | None:
    codes = [number_of(one) for value in args for one in (value.items or [value])]
    if None in codes:
        return with_origins(mixed(args), _DECODED) if len(codes) > 1 or args[0].origins else None
    return of_text("".join(chr(int(code or 0)) for code in codes), origins_of(args))


def _converted(args: Sequence[Value]) -> Value | None:
    """Fold a conversion between text and bytes, whose further arguments may name a codec."""
    named = [_CODEC_ARGUMENTS.get(one.text.lower()) for one in args[1:2] if len(one.text) < 10]
    if named and named[0]:
        return decoded(named[0], args[0])
    has_codes = args[0].items and args[0].items[0].number is not None
    return _characters(args[:1]) if has_codes else args[0]


def _packed(args: Sequence[Value]) -> Value | None:
    data, template = (args[1:], args[0]) if len(args[0].text) <= 2 and args[0].texts else (args[:1], args[-1])
    if template.text.lower() in ("c*", "u*"):
        return _characters(data)
    return _converted([concatenated(data[0].items or data), template])


def _joined(args: Sequence[Value]) -> Value | None:
    """Fold `join`, whose separator comes before the list in some languages and after it in others."""
    lists = [one for one in args if one.items is not None]
    separators = [one.text for one in args if one.items is None]
    if lists:
        return concatenated(lists[0].items or [of_text("")], separators[0] if separators else "")
    if len(args) > 2:
        return concatenated(args[1:], args[0].text)
    return max(args, key=lambda one: len(one.text)) if "" in separators else None


def _split(args: Sequence[Value]) -> Value | None:
    if not (args[0].texts and args[0].is_constant):
        return None
    separator = args[1].text if len(args) > 1 else None
    parts = list(args[0].text) if separator == "" else args[0].text.split(separator)
    return of_items([of_text(part) for part in parts]) if len(parts) <= _MAX_ITEMS else None


def _reversed(args: Sequence[Value]) -> Value | None:
    if args[0].items is not None:
        return of_items(args[0].items[::-1])
    return _each_text(lambda text: text[::-1])(args)


def _replaced(args: Sequence[Value]) -> Value | None:
    old = args[1].text.replace("\\", "") if len(args[1].text) > 1 else args[1].text
    new = args[2].text if len(args) > 2 else ""
    if not old or len(args[0].text) * max(1, len(new)) > 16 * MAX_TEXT:
        return None
    result = _each_text(lambda text: text.replace(old, new)[:MAX_TEXT])(args)
    return result and with_origins(result, origins_of(args))


def formatted(args: Sequence[Value]) -> Value | None:
    """Fold a format string and its values."""
    template, *values = args
    if not template.texts:
        return None
    values = values[0].items if len(values) == 1 and values[0].items else values
    in_order = iter(values)

    def filled(field: re.Match[str]) -> str:
        if field[1] and field[1].isdecimal():
            return values[int(field[1])].text[:4096] if int(field[1]) < len(values) else UNKNOWN_TEXT
        return next(in_order, Value()).text[:4096]

    return of_text(_FIELD.sub(filled, template.text, 200), origins_of(args))


def sliced(args: Sequence[Value]) -> Value | None:
    """Fold a slice. A bound that is not known is taken for a missing one."""
    numbers = [None if one.number is None else int(one.number) for one in args[1:4]]
    bounds = slice(*(*numbers, None, None, None)[:3])
    if args[0].items is not None:
        return of_items(args[0].items[bounds])
    return _each_text(lambda text: text[bounds])(args) if args[0].is_constant else None


def _substring(args: Sequence[Value]) -> Value | None:
    if len(args) < 3 or args[1].number is None or args[2].number is None:
        return sliced(args[:2])
    return sliced([args[0], args[1], of_number(args[1].number + args[2].number)])


def _code(args: Sequence[Value]) -> Value | None:
    position = args[1].number if len(args) > 1 else 0
    return of_number(ord(args[0].text[int(position)])) if args[0].is_constant and position is not None else None


def _integer(args: Sequence[Value]) -> Value | None:
    if len(args) > 1 and args[0].texts and args[1].number and len(args[0].text) < 20:
        return of_number(int(args[0].text, int(args[1].number)))
    number = number_of(args[0])
    return args[0] if number is None else of_number(int(number))


def length_of(args: Sequence[Value]) -> Value | None:
    if args[0].items is not None:
        return of_number(len(args[0].items))
    return of_number(len(args[0].text)) if args[0].texts and args[0].is_constant else None


def _range(args: Sequence[Value]) -> Value | None:
    if any(one.number is None for one in args):
        return None
    numbers = range(*(int(one.number or 0) for one in args[:3]))
    return Value(items=[of_number(number) for number in numbers]) if len(numbers) <= _MAX_ITEMS // 10 else None


def _enumerated(args: Sequence[Value]) -> Value | None:
    items = items_of(args[0])
    return of_items([of_items([of_number(at), item]) for at, item in enumerate(items)]) if items else None


def as_path(args: Sequence[Value]) -> Value:
    """Join the parts of a path."""
    return concatenated([part for one in args for part in (one.items or [one])], "/")


_FOLDS_BY_NAMES: dict[str, Fold] = {
    "chr fromcharcode fromcodepoint": _characters,
    "decode encode from tostring bytes bytearray str string getstring getbytes unpack unpack1 to_s": _converted,
    "list tuple sorted compile expanduser expand_path abspath realpath normpath normalize fspath glob rglob "
    "uri quote encodeuri encodeuricomponent urlencode freeze dup copy gettime timestamp valueof": lambda args: args[0],
    "strip rstrip lstrip trim chomp": _each_text(str.strip),
    "lower tolowercase tolower downcase lc strtolower": _each_text(str.lower),
    "pack": _packed,
    "join implode": _joined,
    "split str_split": _split,
    "explode": lambda args: _split(args[1::-1]),
    "chars": lambda args: _split([args[0], of_text("")]),
    "reverse reversed strrev": _reversed,
    "replace replaceall gsub": _replaced,
    "str_replace": lambda args: _replaced([args[2], args[0], args[1]]),
    "format sprintf": formatted,
    "slice substring": sliced,
    "substr": _substring,
    "concat": lambda args: (
        of_items([one for arg in args for one in arg.items or [arg]]) if args[0].items else concatenated(args)
    ),
    "ord charcodeat codepointat": _code,
    "charat": lambda args: _substring([args[0], args[1], of_number(1)]),
    "int parseint number to_i intval floor": _integer,
    "len strlen length": length_of,
    "range": _range,
    "enumerate": _enumerated,
    "path purepath pathname joinpath catfile urljoin": as_path,
}
_FOLDS = {name: fold for names, fold in _FOLDS_BY_NAMES.items() for name in names.split()}


def fold(name: str, args: Sequence[Value]) -> Value | None:
    """Return what the function or method of this name gives, or None if that is not known.

    A method's object is its first argument.
    """
    if not args:
        return None
    if name in _CODEC_OF:
        return decoded(_CODEC_OF[name], args[0] if name != "decrypt" else mixed(args))
    try:
        return _FOLDS[name](args) if name in _FOLDS else None
    except _FAILURES:
        return None
