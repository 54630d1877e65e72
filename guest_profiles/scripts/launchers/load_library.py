"""Loads a shared library, which runs its constructors, then calls each function that is named."""

import ctypes
import sys

try:
    library = ctypes.CDLL(sys.argv[1])
    functions = [getattr(library, name) for name in sys.argv[2:]]
except (OSError, AttributeError) as error:
    print(error, file=sys.stderr)
    sys.exit(127)
for function in functions:
    function()
