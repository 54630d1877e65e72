"""A mail that was forwarded inline: its headers, as the forwarding program quoted them."""

import re
from typing import NamedTuple

from blastcell.intake._readers.notes import Headers

_PREFIX = re.compile(
    r"(\[[^\]]{1,40}\]:? ?)*(fwd?|wg|tr|rv|enc|i|doorst|vs|vb|vl|pd|転送|转发|轉寄|пересл\w*) ?[:\uff1a]", re.I
)
_MARK = re.compile(
    r"forwarded message|weitergeleitete|message (transféré|réexpédié)|mensaje reenviado|messaggio inoltrato"
    r"|doorgestuurd bericht|mensagem encaminhada",
    re.IGNORECASE,
)
_LABELS = {
    "From": "from|von|de|da|van|från|fra|od|от|差出人|发件人",
    "To": "to|an|à|a|para|aan|till|til|do|кому|宛先|收件人",
    "Cc": "cc|kopie",
    "Reply-To": "reply-to|antwort an|répondre à|responder a",
    "Date": "date|sent|datum|gesendet|envoyé|fecha|enviado(?: el| em)?|data|inviato|verzonden|skickat|дата|отправлено"
    "|送信日時|发送时间|日期",
    "Subject": "subject|betreff|objet|sujet|asunto|assunto|oggetto|onderwerp|ämne|emne|temat|тема|件名|主题",
}
_LINES = {
    name: re.compile(rf"\*?(?:{labels})\s?[:\uff1a]\*?\s*(.*)", re.IGNORECASE) for name, labels in _LABELS.items()
}
_OTHER_HEADER = re.compile(r"(X-[\w-]+|Message-ID|Return-Path|Sender|Organi[sz]ation|Importance|Attachments): ", re.I)
_SEARCHED_LINES = 200
_BLOCK_LINES = 16


class Quoted(NamedTuple):
    """A mail that was forwarded inline. `comment` is what the forwarder wrote above it."""

    comment: str
    headers: Headers
    text: str


def _header_in(line: str) -> tuple[str, str] | None:
    return next(((name, found[1]) for name, label in _LINES.items() if (found := label.fullmatch(line))), None)


def _block(lines: list[str]) -> tuple[dict[str, str], int]:
    """Return the headers with which these lines begin, and how many lines they take."""
    found: dict[str, str] = {}
    taken = 0
    for number, line in enumerate(lines[:_BLOCK_LINES]):
        header = _header_in(line)
        if header and header[0] not in found:
            found[header[0]] = header[1]
        elif line and number == taken and found and (line.startswith("<") or not found[next(reversed(found))]):
            found[next(reversed(found))] += f" {line}"  # A long sender was wrapped, or a table has a line to a cell.
        elif number == taken and _OTHER_HEADER.match(line):
            name, _, value = line.partition(":")
            found.setdefault(name, value)
        elif line:
            break
        taken = number + 1 if line else taken
    return found, taken


def _plain_address(value: str) -> str:
    """Undo Outlook's way of writing addresses: `Name [mailto:address]` and `<address<mailto:address>>`."""
    return re.sub(r"\[mailto:([^\]]+)\]", r"<\1>", re.sub(r" ?<mailto:[^>]*>", "", value)).strip()


def quoted_mail(subject: str, text: str) -> Quoted | None:
    """Find a mail that is forwarded inline.

    A reply quotes headers too, so the subject or a line must say "forwarded".
    """
    lines = [line.lstrip("> \t").rstrip() for line in text.split("\n")]
    for start, line in enumerate(lines[:_SEARCHED_LINES]):
        if not _header_in(line):
            continue
        found, taken = _block(lines[start:])
        if "From" in found and len(found) >= 2:
            is_marked = _MARK.search(" ".join(lines[max(start - 3, 0) : start]))
            if not (is_marked or _PREFIX.match(subject)):
                return None
            headers = [(name, _plain_address(value)[:2000]) for name, value in found.items()]
            return Quoted("\n".join(lines[:start]).strip(), headers, "\n".join(lines[start + taken :]).strip())
    return None
