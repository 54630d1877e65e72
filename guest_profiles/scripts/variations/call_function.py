"""call_function.py FILE FUNCTION: imports a file, and calls a function or a method in it with decoy arguments."""

import contextlib
import importlib
import inspect
import runpy
import sys
from pathlib import Path


def names_in(path):
    """Import a file, as part of its package if it has one."""
    parts = [] if path.name == "__init__.py" else [path.stem]
    folder = path.parent
    while (folder / "__init__.py").exists():
        parts.insert(0, folder.name)
        folder = folder.parent
    sys.path[0] = str(folder)
    if folder == path.parent:
        return runpy.run_path(str(path), run_name="imported")
    return vars(importlib.import_module(".".join(parts)))


def call(function):
    parameters = inspect.signature(function).parameters.values()
    needed = [
        one for one in parameters if one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
    ]
    decoys = {one: "https://decoy.example/" if "url" in one.name.lower() else "decoy" for one in needed}
    by_name = {one.name: value for one, value in decoys.items() if one.kind == one.KEYWORD_ONLY}
    return function(*(value for one, value in decoys.items() if one.name not in by_name), **by_name)


def main(path, name):
    sys.argv = [path]
    first, *rest = name.split(".")
    target = names_in(Path(path))[first]
    for part in rest:
        if inspect.isclass(target):
            target = call(target)
        target = target[part] if isinstance(target, dict) else getattr(target, part)
    # Decoy arguments are bound to upset it at some point. What counts is what it has done by then.
    with contextlib.suppress(Exception):
        result = call(target)
        if inspect.iscoroutine(result):
            importlib.import_module("asyncio").run(result)
        elif inspect.isgenerator(result):
            next(result, None)


main(*sys.argv[1:])
