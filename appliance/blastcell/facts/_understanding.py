"""Having the model read a sample's mails, their attachments, reporters' notes, and what an assistant is told."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import cast

from blastcell.config.settings import Settings
from blastcell.facts._domains import Organisation
from blastcell.facts._messages import Messages
from blastcell.facts._traits import traits_of
from blastcell.intent.classifier import Classifier, Topic, Vector
from blastcell.intent.sentences import sentences
from blastcell.model.evidence import Manifest
from blastcell.model.mail_history import Instruction, Understood
from blastcell.model.results.documents import Ask, AskKind

# The strengths from which a sentence can convict, and from which it rules out `clean`.
_SURE = 0.52
_POSSIBLE = 0.36
_SURE_OF_AN_INSTRUCTION = 0.5
_ROUTINE = "routine_"
_PHONE_NUMBER = re.compile(r"\d(?:[\W_]{0,3}[\dOoIl]){5,}[\W_]{0,3}\d")
_SOURCES = {"Said to the model:": "server", "Notes for the model:": "repository"}

Scored = Iterable[tuple[str, dict[str, float]]]


class _Reader:
    """The model, with the number of characters that it may still read."""

    def __init__(self, classifier: Classifier, characters: int) -> None:
        self._classifier = classifier
        self._left = characters
        self._vectors: dict[str, Vector] = {}
        self.is_past_the_limit = False

    def _within_the_limit(self, texts: Iterable[str]) -> Iterator[str]:
        """Yield the sentences that may be read. A mail says the same in text and in HTML, which counts only once."""
        counted = set(self._vectors)
        for sentence in (sentence for text in texts for sentence in sentences(text)):
            if sentence not in counted:
                counted.add(sentence)
                self._left -= len(sentence)
                if self._left < 0:
                    self.is_past_the_limit = True
                    return
            yield sentence

    def scored(self, topic: Topic, texts: Iterable[str]) -> Scored:
        """Return each sentence with its scores."""
        in_order = list(self._within_the_limit(texts))
        new = [sentence for sentence in dict.fromkeys(in_order) if sentence not in self._vectors]
        self._vectors.update(zip(new, self._classifier.encode(new), strict=True))
        return [(sentence, self._classifier.scores(topic, self._vectors[sentence])) for sentence in in_order]

    def scored_in_pairs(self, in_order: Iterable[str]) -> Scored:
        """Yield each two neighbouring sentences with their joint scores. The model has already read each of them."""
        for first, second in dict.fromkeys(pairwise(in_order)):
            yield f"{first} {second}", self._classifier.scores("mail", self._vectors[first], self._vectors[second])


def _best(scores: dict[str, float]) -> str:
    return max(scores, key=scores.__getitem__)


def _strength(scores: dict[str, float]) -> float:
    """Combine a sentence's scores. One that lies between two kinds of request is still a request."""
    return (max(scores.values()) + sum(scores.values())) / 2


def _request_in(scores: dict[str, float]) -> tuple[AskKind, bool] | None:
    """Return the kind of request that some scores show, and whether it is pressing."""
    pressing = {label: score for label, score in scores.items() if not label.startswith(_ROUTINE)}
    if _strength(pressing) < _POSSIBLE and _strength(scores) < _SURE:
        return None
    is_pressing = _strength(pressing) >= _SURE and _best(scores) in pressing
    return cast(AskKind, _best(scores).removeprefix(_ROUTINE)), is_pressing


def _request_without_a_number(scores: dict[str, float]) -> tuple[AskKind, bool] | None:
    """Return the request in a mail that has no telephone number in digits.

    A clear request to call still rules out `clean`, since a number can be spelled out.
    """
    other = _request_in({label: score for label, score in scores.items() if label != "call"})
    return other or (("call", False) if _request_in(scores) == ("call", True) else None)


def _asks(scored: Scored, document: int, *, has_a_number: bool) -> Iterator[Ask]:
    """Yield the clearest request of each kind in one document."""
    candidates = []
    for sentence, scores in scored:
        if request := _request_in(scores) if has_a_number else _request_without_a_number(scores):
            kind, is_pressing = request
            candidates.append((is_pressing, _strength(scores), Ask(kind, sentence, is_pressing, document)))
    candidates.sort(key=lambda one: one[:2], reverse=True)
    clearest: dict[AskKind, Ask] = {}
    for _, _, ask in candidates:
        clearest.setdefault(ask.kind, ask)
    yield from clearest.values()


def _asks_of_a_document(texts: list[str], reader: _Reader, document: int, *, has_a_number: bool) -> list[Ask]:
    """List a document's requests. If no sentence is pressing alone, two may be: one gives a reason, and one asks."""
    scored = list(reader.scored("mail", texts))
    asks = list(_asks(scored, document, has_a_number=has_a_number))
    if any(ask.pressing for ask in asks):
        return asks
    pairs = reader.scored_in_pairs(sentence for sentence, _ in scored)
    of_a_pair = next(_asks(pairs, document, has_a_number=has_a_number), None)
    if of_a_pair and (of_a_pair.pressing or not asks):
        return [of_a_pair, *(ask for ask in asks if ask.kind != of_a_pair.kind)]
    return asks


def _asks_in(manifest: Manifest, messages: Messages, reader: _Reader) -> Iterator[Ask]:
    """Yield the requests of all documents. For a check, only those in mail are read."""
    with_a_number = {
        messages.owner(number) for number, one in enumerate(manifest.documents) if _PHONE_NUMBER.search(one.text)
    }
    for number, document in enumerate(manifest.documents):
        owner = messages.owner(number)
        if owner is None and manifest.is_for_a_check:
            continue
        subjects = messages.by_document[number].subjects if owner == number else ()
        texts = [*subjects, document.text]
        yield from _asks_of_a_document(texts, reader, number, has_a_number=owner in with_a_number)


def _exposed(messages: Messages, reader: _Reader) -> Iterator[tuple[int, str]]:
    for number, message in messages.by_document.items():
        if message.is_a_report:
            scored = reader.scored("reporter", [message.mail.text])
            score, sentence = max(((scores["exposed"], sentence) for sentence, scores in scored), default=(0, ""))
            if score >= _SURE:
                yield number, sentence


def _instructions(text: str, reader: _Reader) -> Iterator[Instruction]:
    """Yield the harmful sentences in a file that a run has gathered. Each line begins with where it was found."""
    heading, *lines = text.split("\n")
    if source := _SOURCES.get(heading):
        for sentence, scores in reader.scored("assistant", (line.partition(" ")[2] for line in lines)):
            if _strength(scores) >= _SURE_OF_AN_INSTRUCTION:
                yield Instruction(_best(scores), sentence, source)


def understand(
    manifest: Manifest, instructions: Sequence[str], settings: Settings, classifier: Classifier | None
) -> Understood:
    """Find what a sample's texts ask for, and the traits by which its mails are compared with earlier ones."""
    messages = Messages(manifest, Organisation(settings.mail))
    if classifier is None:
        is_needed = bool(instructions) or not all(one.is_internal for one in messages.by_document.values())
        return Understood(traits=traits_of(manifest, messages, ()), lacks_the_model=is_needed)
    reader = _Reader(classifier, settings.limits.model_characters)
    exposed = dict(_exposed(messages, reader))
    asks = tuple(_asks_in(manifest, messages, reader))
    told = tuple(dict.fromkeys(one for text in instructions for one in _instructions(text, reader)))
    traits = traits_of(manifest, messages, asks)
    return Understood(asks, exposed, told, traits, was_read=True, is_past_the_limit=reader.is_past_the_limit)
