"""Running MACO extractors. They are an admin's code, so this happens only in a confined child."""

import importlib
import io
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import maco
import yara

from blastcell.model.display import one_line
from blastcell.model.results.report import Family
from blastcell.model.rules import RuleFile

_MAX_CONFIG_BYTES = 256 << 10


def use_our_yara() -> None:
    """Make MACO use yara-python. Its own YARA-X reserves more address space than a confined child may have."""
    sys.modules["maco.yara"] = maco.yara = yara
    importlib.import_module("maco.extractor")


def lay_out(files: Sequence[RuleFile], folder: Path) -> None:
    """Write the extractors to a folder, so that each can import the other modules of its set."""
    for file in files:
        path = folder / _package(file.set) / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(file.text, "utf-8")
    sys.path += [str(folder), *map(str, sorted(folder.iterdir()))]
    sys.dont_write_bytecode = True


def _package(rule_set: str) -> str:
    return f"set_{rule_set.encode().hex()}"


def _as_text(value: object) -> str:
    """Convert a configuration's value to text. An embedded file is shown only by its size."""
    return f"({len(value):,} bytes)" if isinstance(value, bytes) else str(value)


def extract(label: str, rule_id: str, content: bytes) -> Iterator[Family]:
    """Run the extractor whose `label` gives its set, path and class. Whatever it raises is passed on."""
    rule_set, _, location = label.partition("/")
    path, _, name = location.rpartition("#")
    module = importlib.import_module(f"{_package(rule_set)}.{path[: -len('.py')].replace('/', '.')}")
    extractor = getattr(module, name)()
    matches = extractor.yara_compiled.match(data=content)
    try:
        result = extractor.run(io.BytesIO(content), matches) if matches else None
    except maco.exceptions.AnalysisAbortedException:
        return
    if result is None:
        return
    text = json.dumps(result.model_dump(exclude_defaults=True, exclude={"family"}), default=_as_text, allow_nan=False)
    if len(text) > _MAX_CONFIG_BYTES:
        raise ValueError(f"its configuration is over {_MAX_CONFIG_BYTES >> 10} KiB")
    config: dict[str, Any] = json.loads(text.encode().decode("ascii").replace("\\ud", "\\\\ud"))
    for family in [result.family] if isinstance(result.family, str) else result.family[:10]:
        yield Family(one_line(family, 100), rule_id, config)
