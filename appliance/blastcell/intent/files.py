"""Where the model is kept, and whether it is ready. This module loads none of the model's libraries."""

import hashlib
import sys
from pathlib import Path

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EXAMPLES = Path(__file__).parent / "examples"
WITHIN_A_RELEASE = Path("share/blastcell/model")

CONFIGURATION = "config.json"
WEIGHTS = "model.safetensors"
TOKENIZER = "sentencepiece.bpe.model"
NETWORK = "encoder.onnx"
EMBEDDINGS = "embeddings.npy"
SCALES = "embedding-scales.npy"
CLASSIFIERS = "classifiers.npz"
STAMP = "built-from"

DOWNLOADED = (CONFIGURATION, WEIGHTS, TOKENIZER)
NEEDED_TO_RUN = (TOKENIZER, NETWORK, EMBEDDINGS, SCALES, CLASSIFIERS, STAMP)


def model_folder(setting: str) -> Path:
    """Return the folder that `mail.model` names, or else the one inside this installation."""
    return Path(setting) if setting else Path(sys.prefix) / WITHIN_A_RELEASE


def digest_of_examples() -> str:
    """Return a digest that changes whenever the classifiers must be trained again."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(EXAMPLES.glob("*.toml")))).hexdigest()


def is_built(folder: Path) -> bool:
    """Tell whether a folder holds a model that was trained on this release's examples."""
    is_whole = all((folder / name).is_file() for name in NEEDED_TO_RUN)
    return is_whole and (folder / STAMP).read_text() == digest_of_examples()
