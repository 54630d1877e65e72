"""Turning a sentence into a vector. Sentences that mean the same have like vectors, whatever their language."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from sentencepiece import SentencePieceProcessor

from blastcell.intent import files

Vectors = NDArray[np.float32]
# The model numbers its tokens as XLM-RoBERTa does: one above SentencePiece's numbers, but for these.
_START = 0
_END = 2
_UNKNOWN = 3
_MAX_TOKENS = 500


class Encoder:
    """The network and its tokenizer. It starts no thread, so a process that has loaded it may fork."""

    def __init__(self, folder: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.inter_op_num_threads = 1
        options.enable_mem_pattern = False
        self._network = onnxruntime.InferenceSession(folder / files.NETWORK, options, ["CPUExecutionProvider"])
        self._tokenizer = SentencePieceProcessor(model_file=str(folder / files.TOKENIZER))
        self._embeddings = np.load(folder / files.EMBEDDINGS, mmap_mode="r")
        self._scales = np.load(folder / files.SCALES)

    def encode(self, sentence: str) -> Vectors:
        """Return a vector of length one. Each sentence is encoded alone, so no other text can change its vector."""
        pieces = self._tokenizer.encode(sentence)[:_MAX_TOKENS]
        tokens = [_START, *(piece + 1 if piece else _UNKNOWN for piece in pieces), _END]
        embedded = self._embeddings[tokens] * self._scales[tokens, None]
        inputs = {"tokens": embedded[None], "positions": np.arange(len(tokens))}
        mean = self._network.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean), np.float32)
