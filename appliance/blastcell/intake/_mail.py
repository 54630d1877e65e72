"""An e-mail: its headers, words, links and attachments. Its HTML is never kept."""

import email
import email.header
import re
from email.errors import HeaderParseError
from email.message import Message
from html.parser import HTMLParser

from blastcell.intake._archives import Entry
from blastcell.model._display import name_to_text, shorten
from blastcell.model._report import Mail

MAIL = "e-mail"
_HEADER = re.compile(rb"^([A-Za-z][\w-]*):", re.MULTILINE)
_TELLING = {b"from", b"to", b"subject", b"date", b"received", b"message-id", b"mime-version", b"return-path"}
_LINK = re.compile(r"""(?:https?|ftp)://[^\s<>"']{1,2000}""", re.IGNORECASE)
_HINT = re.compile(
    r"pass|pwd|\bpw\b|kennwort|contrase|senha|пароль|密码|パスワード|\bcode\b|\bkey\b|\bpin\b", re.IGNORECASE
)
_AROUND = "\"'`.,;:!?()[]{}<>*«»“”„\u2018\u2019。"
_MAX_TEXT, _MAX_HEADERS, _MAX_LINKS, _MAX_GUESSES = 64 << 10, 200, 500, 60


def _tidied(data: bytes) -> bytes:
    return (data if b"\n" in data else data.replace(b"\r", b"\n")).lstrip(b"\xef\xbb\xbf\r\n")


def _content(part: Message) -> object:
    """Mail programs read `base64 ` and `"BASE64"` as base64. Python would not, and so would miss the attachment."""
    if encoding := re.search(r"[\w-]+", str(part.get("Content-Transfer-Encoding", "")), re.ASCII):
        part.replace_header("Content-Transfer-Encoding", encoding[0])
    return part.get_payload(decode=True)


def is_mail(data: bytes) -> bool:
    head = re.split(rb"\r?\n\r?\n", _tidied(data[:65536]), maxsplit=1)[0]
    names = {name.lower() for name in _HEADER.findall(head)}
    return bool(_HEADER.match(head) or head.startswith(b"From ")) and len(names & _TELLING) >= 2


class _Words(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.links: list[str] = []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.links += [
            value for name, value in attrs if value and name in ("href", "src", "action") and _LINK.match(value)
        ]
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("p", "br", "div", "tr", "td", "li", "h1", "h2", "h3"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:  # not a script or a style
            self.parts.append(data)


def _decoded(data: bytes, charset: str | None) -> str:
    try:
        return data.decode(charset or "utf-8", "replace").encode(errors="replace").decode()
    except (LookupError, ValueError):
        return data.decode("utf-8", "replace")


def _header_text(value: object) -> str:
    try:
        parts = email.header.decode_header(value if isinstance(value, email.header.Header) else str(value))
    except (HeaderParseError, ValueError):
        parts = [(str(value), None)]
    text = "".join(
        _decoded(part, charset) if isinstance(part, bytes) else name_to_text(part) for part, charset in parts
    )
    return shorten(" ".join(text.split()), 2000)


def _is_body(part: Message) -> bool:
    is_text = part.get_content_type() in ("text/plain", "text/html")
    return is_text and not part.get_filename() and part.get_content_disposition() != "attachment"


def read_mail(data: bytes, path: str) -> tuple[Mail, list[Entry]]:
    """A forwarded e-mail counts as part of this one."""
    message = email.message_from_bytes(_tidied(data))
    texts, links, attached = list[str](), list[str](), list[Entry]()
    for part in message.walk():
        if not isinstance(content := _content(part), bytes):
            continue
        if not _is_body(part):
            name = _header_text(part.get_filename() or f"attachment-{len(attached) + 1}")
            attached.append(Entry(re.split(r"[/\\]", name)[-1], len(content), [content]))
            continue
        text = _decoded(content[: 16 * _MAX_TEXT], part.get_content_charset())
        if part.get_content_type() == "text/html":
            words = _Words(text.replace("<![", "<!"))
            text, links = "".join(words.parts), links + words.links
        texts.append(re.sub(r"\n\s*\n", "\n\n", text.replace("\r\n", "\n")).strip())
        links += (link.rstrip(".,;:!?)") for link in _LINK.findall(text))
    headers = tuple((name_to_text(name)[:100], _header_text(value)) for name, value in message.items()[:_MAX_HEADERS])
    shown = tuple(dict.fromkeys(link[:2048] for link in links))[:_MAX_LINKS]
    body = shorten("\n\n".join(dict.fromkeys(texts)), _MAX_TEXT)
    return Mail(path, headers, shown, tuple(entry.name for entry in attached), body), attached


def password_guesses(mail: Mail) -> list[str]:
    """Words of the subject and body, likeliest first: those just after "password", then those that are not plain."""
    subject = next((value for name, value in mail.headers if name.lower() == "subject"), "")
    ranked, since_hint = list[tuple[int, str]](), 99
    for word in f"{mail.text}\n{subject}".split():
        hinted = bool(_HINT.search(word))
        after_label = re.split(r"[:=\uff1a]", word, maxsplit=1)[-1] if hinted else word
        for guess in (after_label.strip(_AROUND), after_label.rstrip(".,"), after_label, word.strip(_AROUND)):
            near = 0 if hinted and after_label != word else since_hint
            ranked.append((near if near < 8 else 9 + guess.strip(_AROUND).isalpha(), guess))
        since_hint = 0 if hinted else since_hint + 1
    guesses = dict.fromkeys(guess for _, guess in sorted(ranked, key=lambda pair: pair[0]))
    return [guess for guess in guesses if 2 <= len(guess) <= 64 and guess.isprintable()][:_MAX_GUESSES]
