"""load_model.py FILE

Loads a pickle, a NumPy array of objects or a PyTorch archive, as careless code would. What it names is really imported
and called. If the guest lacks that, a stand-in lets loading go on, and unless it only holds data, loading then fails.
"""

import contextlib
import io
import pickle
import re
import sys
import zipfile

ONLY_HOLD_DATA = re.compile(
    r"torch\._(utils|tensor) _rebuild_\w+|torch (\w+Storage|Size|Tensor|device|b?float\d+|u?int\d+|bool)"
    r"|torch\.nn\.(modules\.\w+|parameter) [A-Z]\w+|torch\.storage (Unt|T)ypedStorage"
    r"|numpy (ndarray|dtype)|numpy\._?core\.(multiarray (_reconstruct|scalar)|numeric _frombuffer)"
    r"|sklearn\.[\w.]+ [A-Z]\w+|scipy\.sparse\.[\w.]+ \w+_(matrix|array)"
)
TORCH_MAGIC = 0x1950A86A20F9469CFC6C
TORCH_PICKLES = 5  # in its older format, before the tensors
lacking = set()


class StandIn:
    def __init__(self, *_, **__):
        pass

    def _take(self, *_, **__):
        return self

    __call__ = __setstate__ = __setitem__ = append = extend = _take


class Loader(pickle.Unpickler):
    def persistent_load(self, _):
        return StandIn()

    def find_class(self, module, name):
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return lambda data: load(io.BytesIO(data))
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            if not ONLY_HOLD_DATA.fullmatch(f"{module} {name}"):
                lacking.add(f"{module}.{name}")
            return type("StandIn", (StandIn,), {})


def load(file):
    """Each pickle in it, since more may follow the first."""
    file = io.BufferedReader(file)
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
        is_an_archive = file.read(2) == b"PK"
        file.seek(0)
        if is_an_archive:
            archive = opened.enter_context(zipfile.ZipFile(file))
            lacking.update("torch.jit" for name in archive.namelist() if name.endswith(".py"))
            for name in (name for name in archive.namelist() if name.endswith(".pkl")):
                load(archive.open(name))
        else:
            load(file)
    if lacking:
        raise ModuleNotFoundError(f"It needs {', '.join(sorted(lacking))}")


main(sys.argv[1])
