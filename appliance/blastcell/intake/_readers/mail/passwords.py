"""Guessing the passwords of a mail's attachments from its text."""

import re

_HINT = re.compile(
    r"pass|pwd|\bpw\b|kennwort|contrase|senha|пароль|密码|パスワード|\bcode\b|\bkey\b|\bpin\b", re.IGNORECASE
)
_AROUND = "\"'`.,;:!?()[]{}<>*«»“”„\u2018\u2019。"
_MAX_GUESSES = 60


def password_guesses(text: str) -> list[str]:
    """List likely passwords in a text: first the words after "password", then those with digits or signs."""
    ranked = list[tuple[int, str]]()
    since_hint = 99
    for word in text.split():
        hinted = bool(_HINT.search(word))
        after_label = re.split(r"[:=\uff1a]", word, maxsplit=1)[-1] if hinted else word
        for guess in (after_label.strip(_AROUND), after_label.rstrip(".,"), after_label, word.strip(_AROUND)):
            near = 0 if hinted and after_label != word else since_hint
            ranked.append((near if near < 8 else 9 + guess.strip(_AROUND).isalpha(), guess))
        since_hint = 0 if hinted else since_hint + 1
    guesses = dict.fromkeys(guess for _, guess in sorted(ranked, key=lambda pair: pair[0]))
    return [guess for guess in guesses if 2 <= len(guess) <= 64 and guess.isprintable()][:_MAX_GUESSES]
