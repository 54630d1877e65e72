"""The words of an e-mail: their links, the passwords that they may give, and what in them is not words."""

import re
from html.parser import HTMLParser
from typing import NamedTuple

from blastcell.model._report import Mail

_LINK = re.compile(r"""(?:https?|ftp)://[^\s<>"']{1,2000}""", re.IGNORECASE)
_OTHER_LINK = re.compile(r"\bwww\.\w|\b(?!https?:|ftp:)[a-z][\w+.-]{1,20}://|(?<!\S)\\\\\w", re.IGNORECASE)
_LEADS_NOWHERE = re.compile(r"\s*(mailto:|tel:|cid:|#|$)", re.IGNORECASE)
_LINKING_ATTRIBUTES = ("href", "src", "action", "background", "poster", "xlink:href", "srcset")
_ACTIVE_TAGS = ("script", "form", "input", "iframe", "frame", "object", "embed", "applet", "svg")
_ENCODED = {
    "a uuencoded file": r"^begin(-base64)? [0-7]{3,4} \S",
    "a file in BinHex or yEnc": r"^\(This file must be converted with BinHex|^=ybegin ",
    "an encrypted message": r"^-----BEGIN PGP MESSAGE",
    "a part that its headers do not announce": r"^[> ]*Content-(Transfer-Encoding|Disposition):",
    "a block of base64": r"(^[A-Za-z0-9+/]{60,}\n){3}",
}
_HINT = re.compile(
    r"pass|pwd|\bpw\b|kennwort|contrase|senha|пароль|密码|パスワード|\bcode\b|\bkey\b|\bpin\b", re.IGNORECASE
)
_AROUND = "\"'`.,;:!?()[]{}<>*«»“”„\u2018\u2019。"
_MAX_GUESSES = 60


class MailText(NamedTuple):
    text: str
    links: list[str]
    unread: list[str]


class _Page(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.parts: list[str] = []
        self.links: list[str] = []
        self.unread: list[str] = []
        self.feed(html.replace("<![", "<!"))
        self.close()

    def _follow(self, target: str) -> None:
        if _LINK.match(target.strip()):
            self.links.append(target.strip())
        elif not _LEADS_NOWHERE.match(target):
            self.unread.append("HTML that embeds or links to something other than a web page")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if name in _LINKING_ATTRIBUTES:
                self._follow(value or "")
            elif name == "style":
                self.links += _LINK.findall(value or "")
        has_handler = any(name.startswith("on") for name, _ in attrs)
        redirects = tag == "meta" and any((value or "").lower() == "refresh" for _, value in attrs)
        if tag in _ACTIVE_TAGS or has_handler or redirects:
            self.unread.append("HTML with a script, a form or a frame")
        self.handle_endtag(tag)

    def handle_endtag(self, tag: str) -> None:
        if tag in ("p", "br", "div", "tr", "td", "li", "h1", "h2", "h3"):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if self.cdata_elem is None:
            self.parts.append(data)
        else:  # a script or a style
            self.links += _LINK.findall(data)


def read_text(text: str) -> MailText:
    text = text.replace("\r\n", "\n")
    unread = [what for what, pattern in _ENCODED.items() if re.search(pattern, text, re.MULTILINE)]
    if _OTHER_LINK.search(_LINK.sub("", text)):
        unread.append("a link that is not written as a web address")
    links = [link.rstrip(".,;:!?)") for link in _LINK.findall(text)]
    return MailText(re.sub(r"\n\s*\n", "\n\n", text).strip(), links, unread)


def read_html(html: str) -> MailText:
    page = _Page(html)
    words = read_text("".join(page.parts))
    return MailText(words.text, page.links + words.links, page.unread + words.unread)


def password_guesses(mail: Mail) -> list[str]:
    """Words of the subject and body, likeliest first: those just after "password", then those that are not plain."""
    subject = next((value for name, value in mail.headers if name.lower() == "subject"), "")
    ranked = list[tuple[int, str]]()
    since_hint = 99
    for word in f"{mail.text}\n{subject}".split():
        hinted = bool(_HINT.search(word))
        after_label = re.split(r"[:=\uff1a]", word, maxsplit=1)[-1] if hinted else word
        for guess in (after_label.strip(_AROUND), after_label.rstrip(".,"), after_label, word.strip(_AROUND)):
            near = 0 if hinted and after_label != word else since_hint
            ranked.append((near if near < 8 else 9 + guess.strip(_AROUND).isalpha(), guess))
        since_hint = 0 if hinted else since_hint + 1
    guesses = dict.fromkeys(guess for _, guess in sorted(ranked, key=lambda pair: pair[0]))
    return [guess for guess in guesses if 2 <= len(guess) <= 64 and guess.isprintable()][:_MAX_GUESSES]
