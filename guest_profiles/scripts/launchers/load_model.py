"""load_model.py FILE

Loads a pickle, a joblib file, a NumPy array of objects or a PyTorch archive, as careless code would. What it names is
really imported and called. If the guest lacks that, a stand-in lets loading go on, and unless it only holds data,
loading then fails.
"""

import contextlib
import io
import math
import pickle
import re
import sys
import zipfile
import zlib

ONLY_HOLD_DATA = re.compile(
    r"torch\._(utils|tensor) _rebuild_\w+|torch (\w+Storage|Size|Tensor|device|b?float\d+|u?int\d+|bool)"
    r"|torch\.nn\.(modules\.\w+|parameter) [A-Z]\w+|torch\.storage (Unt|T)ypedStorage"
    r"|numpy (ndarray|dtype)|numpy\._?core\.(multiarray (_reconstruct|scalar)|numeric _frombuffer)"
    r"|sklearn\.[\w.]+ [A-Z]\w+|scipy\.sparse\.[\w.]+ \w+_(matrix|array)"
)
TORCH_MAGIC = 0x1950A86A20F9469CFC6C
TORCH_PICKLES = 5  # in its older format, before the tensors
lacking = set()
formats = set()


class StandIn:
    def __init__(self, *arguments, **_):
        self.arguments = arguments

    def __setstate__(self, state):
        self.state = state

    def _take(self, *_, **__):
        return self

    __call__ = __setitem__ = append = extend = _take


class ArrayWrapper(StandIn):
    """What joblib pickles in the place of an array. The array's bytes follow it in the file."""


class WithStandIns:
    def persistent_load(self, _):
        return StandIn()

    def find_class(self, module, name):
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return lambda data: load(io.BufferedReader(io.BytesIO(data)))
        if module.endswith("joblib.numpy_pickle") and name == "NumpyArrayWrapper":
            formats.add("joblib")
            return ArrayWrapper
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            if not ONLY_HOLD_DATA.fullmatch(f"{module} {name}"):
                lacking.add(f"{module}.{name}")
            return type("StandIn", (StandIn,), {})


class Loader(WithStandIns, pickle.Unpickler):
    pass


def item_size(dtype):
    """Return the bytes that one element takes, or None if the array holds objects and so is a pickle itself."""
    if not isinstance(dtype, StandIn):
        return None if dtype.hasobject else dtype.itemsize
    _, _, _, _, _, size, _, flags, *_ = dtype.state
    if flags & 1:
        return None
    return size if size >= 0 else int(dtype.arguments[0][1:])


class JoblibLoader(WithStandIns, pickle._Unpickler):
    """Only the unpickler that is written in Python lets an array be read from between two instructions."""

    def __init__(self, file):
        super().__init__(file, encoding="latin-1")
        self._file = file
        self.dispatch = self.dispatch | {pickle.BUILD[0]: JoblibLoader._build}

    def _build(self):
        self.load_build()
        if isinstance(wrapper := self.stack[-1], ArrayWrapper):
            self._pass_array(wrapper.state)

    def _pass_array(self, facts):
        size = item_size(facts["dtype"])
        if size is None:
            Loader(self._file, encoding="latin-1").load()
            return
        if facts.get("numpy_array_alignment_bytes") is not None:
            self._file.seek(self._file.read(1)[0], io.SEEK_CUR)
        self._file.seek(size * math.prod(facts["shape"]), io.SEEK_CUR)


def load_either_way(file):
    """Load it as pickle would and, if it is joblib's, as joblib would too. The two can be made to see other code."""
    file = io.BufferedReader(file)
    try:
        load(file)
    except Exception:
        if "joblib" not in formats:
            raise
    if "joblib" in formats:
        file.seek(0)
        JoblibLoader(file).load()
        if file.peek(1):
            load(file)


def load(file):
    """Load each pickle in a file, since more may follow the first."""
    if file.peek(6).startswith(b"\x93NUMPY"):
        file.readline()
    first = Loader(file, encoding="latin-1").load()
    is_torch = isinstance(first, int) and first == TORCH_MAGIC
    for _ in range(TORCH_PICKLES - 1 if is_torch else 0):
        Loader(file, encoding="latin-1").load()
    while not is_torch and file.peek(1):
        Loader(file, encoding="latin-1").load()
    return first


def main(path):
    with contextlib.ExitStack() as opened:
        file = opened.enter_context(open(path, "rb", buffering=0))
        start = file.read(2)
        file.seek(0)
        if start == b"PK":
            archive = opened.enter_context(zipfile.ZipFile(file))
            lacking.update("torch.jit" for name in archive.namelist() if name.endswith(".py"))
            for name in (name for name in archive.namelist() if name.endswith(".pkl")):
                load(io.BufferedReader(archive.open(name)))
        elif start.startswith(b"x"):  # That is zlib's first byte, and no instruction of a pickle.
            load_either_way(io.BytesIO(zlib.decompress(file.read())))
        else:
            load_either_way(file)
    if lacking:
        raise ModuleNotFoundError(f"It needs {', '.join(sorted(lacking))}")


main(sys.argv[1])
