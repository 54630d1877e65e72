"""PDF. qpdf gives its objects: actions, scripts and embedded files. PDFium gives what a reader sees."""

import io
import itertools
import re
from collections.abc import Iterator

import pikepdf
import pypdfium2
from pikepdf import Array, Dictionary, Name, Object, Stream

from blastcell.intake._archives import carried_type
from blastcell.intake._readers._code import as_text, read_code
from blastcell.intake._readers._links.urls import against, as_url, host_of
from blastcell.intake._readers._ocr import may_hold_words
from blastcell.intake._readers._pictures import keep_preview, read_codes, read_text_in
from blastcell.intake._readers.notes import LimitError, Notes, Source

_PAGES_SHOWN = 3
_SCALE = 2  # 144 dots to the inch
_MAX_SIDE = 3000
_HALVED_ABOVE = 1200
_TEXT_OF_A_PAGE = 200  # characters. A page with fewer may be a scan, so the whole of it is read as a picture.
_END = b"%%EOF"
_MAX_STRAY = 8
_HARMLESS_ACTIONS = ("/GoTo", "/URI", "/Named", "/Hide", "/ResetForm", "/SetOCGState", "/Trans", "/Thread", "/GoToR")
_ACTIVE_ACTIONS = ("/Launch", "/SubmitForm", "/ImportData", "/GoToE", "/RichMediaExecute", "/Rendition", "/Movie")
_PLAYERS = ("/RichMedia", "/3D", "/Movie", "/Screen")
# All that forms and tickets commonly do on opening: print, zoom, or put the cursor in a field.
_ROUTINE_SCRIPT = re.compile(
    r"""(\s*(this\.)?(
        print\(([\w\s,]*|\{[\w\s,:]*\})\)
        | getField\(("[^"\\\n]*"|'[^'\\\n]*')\)\.setFocus\(\)
        | (zoom|zoomType|pageNum|layout|dirty)\s*=\s*(\d+|false|zoomtype\.\w+|"\w+")
    )\s*+;?)++\s*""",
    re.VERBOSE,
)
_PASSWORD_FIELD = 1 << 13
_DRAWN = (pypdfium2.raw.FPDF_PAGEOBJ_IMAGE, pypdfium2.raw.FPDF_PAGEOBJ_PATH)
_PATHS_OF_A_CODE = 60  # segments
_BLOCK_CHARACTERS = re.compile("[\u2580-\u259f\u25a0]")


def _unlocked(source: Source, notes: Notes) -> tuple[pikepdf.Pdf, str] | None:
    for password in ("", *source.passwords):
        try:
            document = pikepdf.open(io.BytesIO(source.data), password=password)
        except pikepdf.PasswordError:
            continue
        if password:
            notes.feature("locked", "with a password", opened="yes")
        return document, password
    notes.feature("locked", "with a password", opened="no")
    notes.noted.is_locked = True
    return None


def _dictionaries(document: pikepdf.Pdf) -> Iterator[Object]:
    """Yield every dictionary in a PDF, whether or not a page leads to it."""
    pending: list[object] = list(reversed(document.objects))
    while pending:
        found = pending.pop()
        if isinstance(found, Dictionary | Stream):
            yield found
            inner = [value for _, value in found.items()]
        else:
            inner = list(found) if isinstance(found, Array) else []
        pending += (one for one in inner if isinstance(one, Dictionary | Array) and not one.is_indirect)


def _text(value: object) -> str:
    """Return the text of a string, a stream, or a dictionary that names a file."""
    if isinstance(value, Stream):
        return as_text(value.read_bytes())
    if isinstance(value, Dictionary):
        return " ".join(_text(value.get(key)) for key in ("/UF" if "/UF" in value else "/F", "/P")).strip()
    return "" if value is None else str(value)


def _is_routine(action: object) -> bool:
    """Tell whether an action is a script that does nothing but what ordinary forms do."""
    if not isinstance(action, Dictionary) or action.get("/S") != Name.JavaScript or "/Next" in action:
        return False
    return bool(_ROUTINE_SCRIPT.fullmatch(_text(action.get("/JS"))))


class _Objects:
    def __init__(self, document: pikepdf.Pdf, notes: Notes) -> None:
        self._document = document
        self._notes = notes
        self._embedded = set[tuple[int, int]]()
        addresses = document.Root.get("/URI")
        self._base = _text(addresses.get("/Base")) if isinstance(addresses, Dictionary) else ""

    def target(self, action: Object) -> str:
        address = _text(action.get("/URI"))
        return against(self._base, address) if self._base else address

    def _embed(self, name: str, stream: object) -> None:
        if isinstance(stream, Stream) and stream.objgen not in self._embedded:
            self._embedded.add(stream.objgen)
            name = re.split(r"[/\\]", name)[-1] or f"embedded-{len(self._embedded)}"
            self._notes.feature("object", "embedded file", name=name)
            self._notes.embed(name, stream.read_bytes())

    def _action(self, action: Object, kind: str) -> None:
        notes = self._notes
        target = self.target(action) if kind == "/URI" else _text(action.get("/Win") or action.get("/F"))
        if kind in _ACTIVE_ACTIONS:
            notes.active(f"a {kind[1:]} action")
            notes.feature("action", f"{kind[1:]} {target}".strip(), host=host_of(as_url(target) or ""))
        if kind == "/Launch" and not as_url(target):
            read_code(notes, "Launch action", "command", target)
        elif target.lower().startswith("javascript:"):
            notes.active("a script")
            read_code(notes, "a link", "javascript", target)
        else:
            notes.link(target, "form" if kind == "/SubmitForm" else "link")

    def _automatic(self, actions: list[object], when: str) -> None:
        """Note the actions that happen without a click."""
        for action in actions:
            kind = str(action.get("/S")) if isinstance(action, Dictionary) else "/GoTo"
            if kind not in ("/GoTo", "/Named", "None"):
                self._notes.active("an action that needs no click")
                self._notes.feature("automatic", kind[1:], when=when, routine="yes" if _is_routine(action) else "no")

    def _dictionary(self, found: Object) -> None:
        notes = self._notes
        kind = str(found.get("/S"))
        if kind in _HARMLESS_ACTIONS or kind in _ACTIVE_ACTIONS:
            self._action(found, kind)
        if "/JS" in found:
            notes.active("a script")
            read_code(notes, "JavaScript", "javascript", _text(found["/JS"]))
        if "/OpenAction" in found:
            self._automatic([found["/OpenAction"]], "opening")
        if isinstance(events := found.get("/AA"), Dictionary):
            self._automatic([events.get(key) for key in ("/O", "/PO", "/PV")], "showing")
            self._automatic([events.get(key) for key in ("/WC", "/PC", "/E", "/X")], "using")
        if isinstance(files := found.get("/EF"), Dictionary):
            for _, stream in files.items():
                self._embed(_text(found), stream)
        if (form := found.get("/XFA")) is not None:
            notes.active("an XFA form")
            parts = list(form) if isinstance(form, Array) else [form]
            read_code(notes, "XFA form", "xml", "".join(_text(part) for part in parts if isinstance(part, Stream)))
        if str(found.get("/Subtype")) in _PLAYERS:
            notes.active("embedded media")
        flags = found.get("/Ff")
        if found.get("/FT") == Name.Tx and isinstance(flags, int) and flags & _PASSWORD_FIELD:
            notes.active("a form")
            notes.feature("form", "nowhere", asks="password", host="")
        if isinstance(found, Stream) and "/F" in found and "/FFilter" not in found and not found.get("/Length"):
            notes.link(_text(found["/F"]), "frame")

    def read(self) -> None:
        for found in _dictionaries(self._document):
            with self._notes.part("an object"):
                self._dictionary(found)
        for found in self._document.objects:
            if isinstance(found, Stream) and found.get("/Type") == Name.EmbeddedFile:
                with self._notes.part("an embedded file"):
                    self._embed("", found)


def _links_with_their_text(
    page: pikepdf.Page, text_page: pypdfium2.PdfTextPage, objects: _Objects, notes: Notes
) -> None:
    """Note a page's links with their text. A link that runs over the end of a line is several annotations."""
    annotations = page.obj.get("/Annots")
    found = []
    for annotation in annotations if isinstance(annotations, Array) else ():
        action = annotation.get("/A") if isinstance(annotation, Dictionary) else None
        if isinstance(action, Dictionary) and "/URI" in action and isinstance(annotation.get("/Rect"), Array):
            box = pikepdf.Rectangle(Array(list(annotation["/Rect"])[:4]))
            found.append((objects.target(action), text_page.get_text_bounded(box.llx, box.lly, box.urx, box.ury)))
    for address, pieces in itertools.groupby(found, key=lambda pair: pair[0]):
        if not address.lower().startswith("javascript:"):
            notes.link(address, "link", "".join(dict.fromkeys(text for _, text in pieces)))


def _look_at(page: pypdfium2.PdfPage, text: str, notes: Notes, *, is_shown: bool) -> None:
    """Draw a page, and read its QR codes and its pictures. That is slow, so a page of only text is skipped."""
    drawn = list(page.get_objects(_DRAWN))
    images = [one for one in drawn if isinstance(one, pypdfium2.PdfImage)]
    segments = sum(max(pypdfium2.raw.FPDFPath_CountSegments(one), 0) for one in drawn)
    has_annotations = pypdfium2.raw.FPDFPage_GetAnnotCount(page) > 0 and not text.strip()
    if not (is_shown or images or segments >= _PATHS_OF_A_CODE or has_annotations or _BLOCK_CHARACTERS.search(text)):
        return
    picture = page.render(scale=min(_SCALE, _MAX_SIDE / max(page.get_size()))).to_pil()
    has_a_code = read_codes(picture, notes)
    if is_shown:
        keep_preview(picture.reduce(2) if max(picture.size) > _HALVED_ABOVE else picture, notes)
    for image in () if has_a_code else images:  # A code that is printed small is clear only at its own size.
        width, height = image.get_px_size()
        if width < 2 * height and height < 2 * width and width <= _MAX_SIDE // 2:
            read_codes(image.get_bitmap().to_pil(), notes)
    is_drawn = images or segments >= _PATHS_OF_A_CODE or has_annotations
    if is_drawn and len(text.strip()) < _TEXT_OF_A_PAGE:
        read_text_in(picture, notes)
        return
    for image in images:
        if may_hold_words(*image.get_px_size()):
            read_text_in(image.get_bitmap().to_pil(), notes)


def _read_pages(source: Source, password: str, document: pikepdf.Pdf, objects: _Objects, notes: Notes) -> None:
    shown = pypdfium2.PdfDocument(source.data, password=password or None)
    most = notes.limits.document_pages
    notes.feature("pages", str(len(shown)))
    if len(shown) != len(document.pages):
        notes.unread("its pages, which two parsers count differently")
    for number in range(min(len(shown), len(document.pages), most)):
        with notes.part(f"page {number + 1}"):
            page = shown[number]
            text_page = page.get_textpage()
            text = text_page.get_text_range().replace("\r\n", "\n")
            _links_with_their_text(document.pages[number], text_page, objects, notes)
            notes.text(text)
            _look_at(page, text, notes, is_shown=number < _PAGES_SHOWN)
            page.close()
    if len(shown) > most:
        raise LimitError(f"It has more than {most:,} pages (limits.document_pages).")


def _read_margins(data: bytes, notes: Notes) -> None:
    start = data.find(b"%PDF")
    end = data.rfind(_END) + len(_END)
    if _END not in data:
        notes.unread("its end, as it is cut short")
        return
    notes.remainder(data, 3 if data.startswith(b"\xef\xbb\xbf") else 0, max(start, 0))
    if len(data) - end > _MAX_STRAY:
        notes.remainder(data, end, len(data))
    if not notes.noted.embedded and (carried := carried_type(data)):
        notes.unread(f"a {carried} that lies among its objects")


def read_pdf(source: Source, notes: Notes) -> None:
    with notes.part("its objects"):
        if (opened := _unlocked(source, notes)) is None:
            return
        document, password = opened
        objects = _Objects(document, notes)
        with notes.part("its pages"):
            _read_pages(source, password, document, objects, notes)
        objects.read()
        if any("damaged" in str(warning) or "reconstruct" in str(warning) for warning in document.get_warnings()):
            notes.unread("its table of objects, which is damaged")
    notes.to_scan("\n".join(notes.noted.texts).encode())
    _read_margins(source.data, notes)
