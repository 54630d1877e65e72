"""Reading HTML and SVG as a browser parses them: text, links, forms, redirects, scripts and smuggled files."""

import base64
import itertools
import mimetypes
import re
from urllib.parse import unquote_to_bytes

from selectolax.lexbor import LexborHTMLParser, LexborNode

from blastcell.intake._readers._code import encoded_in, read_code
from blastcell.intake._readers._drawn_codes import read_block_characters, read_table
from blastcell.intake._readers._links.urls import addresses_in_code, against, as_url, host_of, tidied
from blastcell.intake._readers.notes import Notes
from blastcell.model.results.documents import PICTURE

_ADDRESSES = ("href", "xlink:href", "src", "data", "background", "poster", "lowsrc", "dynsrc", "codebase", "ping")
_HOW_BY_TAG = {
    **dict.fromkeys(("a", "area", "roundrect", "rect", "shape", "base"), "link"),
    **dict.fromkeys(("iframe", "frame", "object", "embed", "applet"), "frame"),
    "script": "script",
}
_BLOCKS = frozenset(("p", "br", "div", "tr", "td", "th", "li", "h1", "h2", "h3", "h4", "h5", "h6", "title", "text"))
_DATA_SCRIPT = re.compile(r"\s*application/(ld\+|adaptivecard\+)?json\s*", re.IGNORECASE)
_IN_STYLE = re.compile(r"""url\(\s*["']?([^"')]+)|@import\s*["']([^"']+)""", re.IGNORECASE)
_REFRESH = re.compile(r"""\s*[\d.]*\s*[;, ]\s*(?:url\s*=\s*)?["']?([^"']+)""", re.IGNORECASE)
_HIDING = re.compile(r"display\s*:\s*none|font-size\s*:\s*0(?![.\d])|visibility\s*:\s*hidden", re.IGNORECASE)
_FOR_A_PASSWORD = re.compile(r"pass(wor[dt]|wd|code|phrase)?\b|\bpwd?\b|kennwort|contrase|senha|mot de passe", re.I)
_FOR_A_CARD = re.compile(r"cc-(number|csc)|card.?(number|no\b)|\bcv[vc]2?\b", re.IGNORECASE)
_WRITTEN_PAGE = re.compile(r"<(form|input|meta|iframe|a|html|body)[\s>]", re.IGNORECASE)
# Mail programs put http:// before what is no file's name.
_BARE_HOST = re.compile(
    r"([\w-]+\.)+(?!(s?html?|php|aspx?|pdf|txt|xml|png|jpe?g|gif|svg|docx?|xlsx?|gz|css|js)\b)[^\W\d_]{2,}([:?#].*)?"
)
_UNSEEN = re.compile("[\u00ad\u034f\u200b-\u200d\u2060\ufeff]")
_START_LENGTH = 300  # characters
_FIRST_NODES = 200
_MAX_NESTING = 4


def _tag(node: LexborNode) -> str:
    """Return a node's tag without its prefix. In XML any prefix may stand for the namespace of HTML or SVG."""
    return (node.tag or "").rpartition(":")[2].lower()


def _start_of_text(node: LexborNode) -> str:
    """Return the start of a node's text. Taking all of it would need quadratic time in a deeply nested page."""
    text = ""
    for inner in itertools.islice(node.traverse(include_text=True), _FIRST_NODES):
        if inner.is_text_node:
            text += re.sub(r"\s+", " ", _UNSEEN.sub("", inner.text_content or ""))
        if len(text) > _START_LENGTH:
            break
    return text.strip()


def _asks_for(field: LexborNode) -> str:
    attributes = {name: value or "" for name, value in field.attributes.items()}
    kind = attributes.get("type", "").lower()
    described = " ".join(
        attributes.get(name, "") for name in ("name", "id", "placeholder", "autocomplete", "aria-label")
    )
    if kind in ("hidden", "submit", "button", "checkbox"):
        return ""
    if kind == "password" or _FOR_A_PASSWORD.search(described) or "text-security" in attributes.get("style", ""):
        return "password"
    return "card" if _FOR_A_CARD.search(described) else ""


class _Page:
    def __init__(self, notes: Notes, depth: int) -> None:
        self._notes = notes
        self._depth = depth
        self._base = ""
        self._text: list[str] = []
        self._form = ""  # where the latest one sends to

    def _nested(self, html: str, *, is_shown: bool = True) -> None:
        if self._depth < _MAX_NESTING:
            _Page(self._notes, self._depth + 1).read(html, is_shown=is_shown)
        else:
            self._notes.unread(f"pages that are nested more than {_MAX_NESTING} deep")

    def _script(self, name: str, text: str, language: str = "javascript") -> None:
        self._notes.active("a script")
        for decoded in read_code(self._notes, name, language, text):
            if _WRITTEN_PAGE.search(decoded):
                self._nested(decoded, is_shown=False)

    def _data(self, address: str, how: str, name: str) -> None:
        head, _, body = address.partition(",")
        media_type = head[5:].partition(";")[0].strip().lower()
        if how == PICTURE and "font" in media_type:
            return
        with self._notes.part("a file in a data: address"):
            content = unquote_to_bytes(body)
            if head.lower().rstrip().endswith("base64"):
                content = base64.b64decode(content + b"==")
            name = name or f"data-{len(self._notes.noted.embedded) + 1}{mimetypes.guess_extension(media_type) or ''}"
            if how != PICTURE:
                self._notes.feature("smuggled", name, type=media_type, encoding="data")
            self._notes.embed(re.split(r"[/\\]", name)[-1], content)

    def _follow(self, written: str, how: str, text: str = "", name: str = "") -> None:
        address = tidied(written)
        scheme, _, rest = address.partition(":")
        if scheme.lower() in ("javascript", "vbscript"):
            self._script("a link", rest, scheme.lower())
        elif scheme.lower() == "data":
            self._data(address, how, name)
        elif self._base and not address.startswith(("#", "\\\\")):
            self._notes.link(against(self._base, address), how, text)
        elif how == "link" and _BARE_HOST.fullmatch(address):
            self._notes.link(f"http://{address}", how, text)
        else:
            self._notes.link(address, how, text)

    def _style(self, text: str) -> None:
        unescaped = re.sub(r"\\([2-7][0-9a-fA-F])\b ?", lambda code: chr(int(code[1], 16)), text)
        for in_url, imported in _IN_STYLE.findall(unescaped):
            self._follow(in_url or imported, PICTURE)

    def _attributes(self, node: LexborNode, tag: str, attributes: dict[str, str]) -> None:
        how = _HOW_BY_TAG.get(tag, PICTURE)
        for name, value in attributes.items():
            if name in _ADDRESSES or name.endswith(":href"):
                text = _start_of_text(node) if how == "link" else ""
                self._follow(value, how, text, attributes.get("download", ""))
            elif name == "srcset":
                for candidate in re.split(r",\s+|(?<=\d[wx]),", value):
                    self._follow(candidate.strip().partition(" ")[0], PICTURE)
            elif name == "style":
                self._style(value)
            elif name == "srcdoc":
                self._nested(value)
            elif name in ("action", "formaction"):
                self._follow(value, "form")
            elif name in ("to", "values") and attributes.get("attributename", "").endswith("href"):
                self._follow(value, "link")
            elif name.startswith("on") and len(name) > 4 and value:
                self._script(name, value)

    def _field(self, node: LexborNode) -> None:
        if wanted := _asks_for(node):
            self._notes.active("a form")
            self._notes.feature("form", self._form or "nowhere", asks=wanted, host=host_of(self._form))

    def _element(self, node: LexborNode) -> None:
        tag = _tag(node)
        attributes = {name.lower(): value or "" for name, value in node.attributes.items()}
        self._attributes(node, tag, attributes)
        if tag in _BLOCKS:
            self._text.append("\n")
        if _HIDING.search(attributes.get("style", "")) and (hidden := _start_of_text(node)):
            self._notes.feature("hidden", hidden[:_START_LENGTH])
        if tag == "script" and not _DATA_SCRIPT.fullmatch(attributes.get("type", "")):
            is_basic = "vb" in f"{attributes.get('language')} {attributes.get('type')}".lower()
            self._script("script", node.text(), "vbscript" if is_basic else "javascript")
        elif tag == "style":
            self._style(node.text())
        elif tag == "meta" and attributes.get("http-equiv", "").strip().lower() == "refresh":
            if target := _REFRESH.match(attributes.get("content", "")):
                self._follow(target[1], "refresh")
        elif tag == "form":
            self._form = as_url(attributes.get("action", "")) or attributes.get("action", "")
            self._notes.active("a form")
            self._notes.feature("form", self._form or "nowhere", asks="input", host=host_of(self._form))
        elif tag == "tbody":
            read_table(node, self._notes)
        elif tag == "input":
            self._field(node)
        elif tag == "application":
            self._notes.active("an HTML application")
            self._notes.feature("object", "HTML application")
        elif _HOW_BY_TAG.get(tag) == "frame":
            self._notes.active("a frame or a plug-in")

    def read(self, html: str, *, is_shown: bool = True) -> None:
        # A template's content may be shown with no script at all, and the parser would keep it apart.
        tree = LexborHTMLParser(re.sub(r"(?i)(</?)template\b", r"\1div", html))
        if (base := tree.css_first("base[href]")) is not None:
            self._base = as_url(base.attributes.get("href") or "") or ""
        document = tree.root and tree.root.parent
        for node in document.traverse(include_text=True) if document else ():
            if node.prev is not None and _tag(node.prev) in _BLOCKS:
                self._text.append("\n")
            if node.is_text_node:
                if node.parent is None or _tag(node.parent) not in ("script", "style"):
                    self._text.append(node.text_content or "")
            elif node.is_comment_node:
                comment = node.comment_content or ""
                if comment.startswith("[if") and "<" in comment:  # Outlook shows these.
                    self._nested(comment.partition(">")[2], is_shown=False)
            elif node.is_element_node:
                self._element(node)
        if is_shown:
            read_block_characters("".join(self._text), self._notes)
            lines = (" ".join(line.split()) for line in _UNSEEN.sub("", "".join(self._text)).split("\n"))
            self._notes.text("\n".join(filter(None, lines)))


def _outside_scripts(html: str, notes: Notes) -> None:
    """Read what is encoded outside a page's scripts, since a script may decode any text or attribute."""
    rest = re.sub(r"(?is)<script\b.*?(</script|\Z)|data:[^\"'\s)]+", " ", html)
    for encoding, text in encoded_in(rest, notes):
        if _WRITTEN_PAGE.search(text):
            _Page(notes, 1).read(text, is_shown=False)
        elif any(addresses_in_code(text)):
            read_code(notes, f"the page, decoded from {encoding}", "javascript", text, layer=1)


def read_html(html: str, notes: Notes) -> None:
    """Read a page of HTML or SVG."""
    html = notes.within_limit(html)
    _Page(notes, 0).read(html)
    if "a script" in notes.noted.active:
        _outside_scripts(html, notes)
