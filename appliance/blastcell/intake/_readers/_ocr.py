"""Reading the words in a picture, with Tesseract."""

import io
import subprocess
from functools import cache
from itertools import groupby
from statistics import mean
from typing import NamedTuple

from PIL import Image

from blastcell.intake._readers.notes import Notes

# A smaller picture cannot hold a legible sentence.
_SMALLEST_WIDTH = 100
_SMALLEST_HEIGHT = 12
_SMALLEST_AREA = 4000
_MAX_PIXELS = 12_000_000
_MAX_SIDE = 30_000  # Tesseract refuses more than 32,767.
_ENLARGED_BELOW = 500_000  # pixels. Letters at the size of a screen's text are read far better when doubled.
_NOT_LANGUAGES = ("eng", "osd", "equ")
# Tesseract gives each word a confidence from 0 to 100.
_LEGIBLE = 50
_WELL_READ = 75
_WORDS_OF_A_TEXT = 5
_WORDS_OF_A_PAGE = 30


class _Word(NamedTuple):
    paragraph: tuple[str, ...]
    line: str
    confidence: float
    text: str


def _tesseract(*arguments: str, picture: bytes = b"") -> str:
    environment = {"LC_ALL": "C.UTF-8", "OMP_THREAD_LIMIT": "1"}
    done = subprocess.run(["tesseract", *arguments], input=picture, capture_output=True, env=environment, check=True)
    return done.stdout.decode(errors="replace")


@cache
def _all_languages() -> str:
    _, *installed = _tesseract("--list-langs").splitlines()
    return "+".join(["eng", *(name for name in installed if name not in _NOT_LANGUAGES)])


def _words(picture: bytes, languages: str) -> list[_Word]:
    _, *rows = _tesseract("stdin", "stdout", "-l", languages, "tsv", picture=picture).split("\n")
    found = []
    for row in filter(None, rows):
        _, _, block, paragraph, line, *_, confidence, text = row.split("\t")
        if any(map(str.isalnum, text)):
            found.append(_Word((block, paragraph), line, float(confidence), text))
    return found


def _confidence(words: list[_Word]) -> float:
    return mean(word.confidence for word in words) if words else 0


def _as_text(words: list[_Word]) -> str:
    """Join the words. A line that is mostly illegible is left out, since photographs give such lines."""
    paragraphs = []
    for _, of_a_paragraph in groupby(words, lambda word: word.paragraph):
        lines = [list(line) for _, line in groupby(of_a_paragraph, lambda word: word.line)]
        legible = [" ".join(word.text for word in line) for line in lines if _confidence(line) >= _LEGIBLE]
        paragraphs.append("\n".join(legible))
    return "\n\n".join(filter(None, paragraphs))


def _prepared(picture: Image.Image) -> bytes:
    """Return a grey picture at a size that Tesseract reads well, in a format that needs no further decoder."""
    pixels = picture.width * picture.height
    scale = 2 if pixels < _ENLARGED_BELOW else min(1, (_MAX_PIXELS / pixels) ** 0.5)
    scale = min(scale, _MAX_SIDE / max(picture.size))
    size = (max(1, round(picture.width * scale)), max(1, round(picture.height * scale)))
    picture.resize(size, Image.Resampling.BICUBIC).save(output := io.BytesIO(), "PPM")
    return output.getvalue()


def may_hold_words(width: int, height: int) -> bool:
    return width >= _SMALLEST_WIDTH and height >= _SMALLEST_HEIGHT and width * height >= _SMALLEST_AREA


def read_words(picture: Image.Image, notes: Notes) -> None:
    """Note the words in a grey picture. The slower reading in all languages is tried only if English fits badly."""
    if not notes.wants_words:
        return
    darkest, lightest = picture.getextrema()
    if not may_hold_words(*picture.size) or darkest == lightest or not notes.may_read_picture(picture.tobytes()):
        return
    prepared = _prepared(picture)
    words = _words(prepared, "eng")
    if len(words) >= _WORDS_OF_A_TEXT and _confidence(words) < _WELL_READ:
        words = max(words, _words(prepared, _all_languages()), key=_confidence)
    if len(words) >= _WORDS_OF_A_PAGE and _confidence(words) < _LEGIBLE:
        notes.unread("the words in a picture, which are illegible or in a language that is not installed")
    notes.text(_as_text(words))
