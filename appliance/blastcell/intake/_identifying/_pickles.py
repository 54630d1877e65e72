"""Identifying a pickle. It has no magic number, so its first instructions are parsed, and none is executed."""

import contextlib
import itertools
import pickletools
import re
import warnings
import zlib

_NUMPY_OBJECTS = re.compile(rb"\x93NUMPY.{4,6}\{.{0,4000}'\|O'", re.DOTALL)
_ZLIB_START = re.compile(rb"\x78[\x01\x5e\x9c\xda]")
_INFLATED = 1 << 16
_LOOKED_AT = 200


def is_pickle(data: bytes) -> bool:
    """Tell whether data is a pickle. A truncated one counts, because loading it runs all before the break."""
    if _NUMPY_OBJECTS.match(data):
        return True
    if _ZLIB_START.match(data):  # joblib compresses so by default.
        with contextlib.suppress(zlib.error):
            start = zlib.decompressobj().decompress(data[:_INFLATED], _INFLATED)
            return not _ZLIB_START.match(start) and is_pickle(start)
    names = []
    try:
        with warnings.catch_warnings(action="ignore"):
            for instruction, argument, _ in itertools.islice(pickletools.genops(data), _LOOKED_AT):
                is_a_name = instruction.name in ("GLOBAL", "INST")
                if is_a_name and not re.fullmatch(r"[\w.]+ [\w.]+", str(argument)):
                    break
                names.append(instruction.name)
    except (ValueError, OverflowError, MemoryError):
        pass
    if names[:1] == ["PROTO"]:
        return data[1] <= 5 and len(names) > 2
    # The oldest kind is text, so only one that calls something is taken for it.
    return (names[:1] == ["MARK"] and "INST" in names) or (
        "GLOBAL" in names and not {"REDUCE", "OBJ", "NEWOBJ"}.isdisjoint(names)
    )
