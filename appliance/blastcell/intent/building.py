"""Building the model at set-up: downloading it by name, converting it, and training the classifiers."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub
import numpy as np
from safetensors import SafetensorError

from blastcell.intent import files
from blastcell.intent._conversion import convert
from blastcell.intent._encoder import Encoder
from blastcell.intent._regression import fit
from blastcell.model.errors import ApplianceError, BadInputError

_NO_LABEL = "nothing"


def _download(folder: Path) -> None:
    try:
        for name in files.DOWNLOADED:
            huggingface_hub.hf_hub_download(files.NAME, name, local_dir=folder)
    except (OSError, httpx2.HTTPError) as error:
        raise ApplianceError(
            f"Could not download {files.NAME} ({type(error).__name__}). Put its files {', '.join(files.DOWNLOADED)} "
            "in a folder, name that folder in the setting mail.model, and run: blastcell model build"
        ) from error


def _trained(encoder: Encoder, path: Path) -> dict[str, Any]:
    """Train the classifier of one file of examples."""
    by_label = tomllib.loads(path.read_text())
    labelled = [(label, sentence) for label, lines in by_label.items() for sentence in lines.splitlines()]
    labels = [label for label in by_label if label != _NO_LABEL]
    examples = np.stack([encoder.encode(sentence) for _, sentence in labelled])
    targets = np.array([[own == label for label in labels] for own, _ in labelled], np.float32)
    return {
        f"{path.stem} labels": np.array(labels),
        f"{path.stem} examples": examples,
        f"{path.stem} weights": fit(examples, targets),
    }


def build(folder: Path, progress: Callable[[str], None]) -> None:
    """Build the model in a folder. It is downloaded only if the folder does not have it."""
    folder.mkdir(parents=True, exist_ok=True)
    if not all((folder / name).exists() for name in files.DOWNLOADED):
        progress(f"Downloading {files.NAME}")
        _download(folder)
    progress("Converting the model, and training it on the examples")
    (folder / files.STAMP).unlink(missing_ok=True)
    try:
        convert(folder)
        encoder = Encoder(folder)
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise BadInputError(f"The files in {folder} are damaged, or are not those of {files.NAME}: {error}") from error
    trained: dict[str, Any] = {}
    for path in files.EXAMPLES.glob("*.toml"):
        trained |= _trained(encoder, path)
    np.savez(folder / files.CLASSIFIERS, **trained)
    (folder / files.STAMP).write_text(files.digest_of_examples())
