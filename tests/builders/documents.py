"""Documents, made at test time from their formats' specifications. What they would start is harmless."""

import io
import struct
import uuid
import zipfile
import zlib

import pikepdf
import zxingcpp
from extract_msg.ole_writer import OleWriter
from msoffcrypto.format.ooxml import OOXMLFile
from PIL import Image, ImageDraw, ImageFont

from tests.builders.containers import as_zip

RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
WORD = f'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="{RELATIONSHIPS}"'
SHEET = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
OPEN_DOCUMENT = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "text", "script")
)


def wide(text):
    return text.encode("utf-16-le")


def compound(streams):
    writer = OleWriter()
    for path, content in streams.items():
        writer.addEntry(path, content)
    writer.write(output := io.BytesIO())
    return output.getvalue()


def _vba_compressed(data):
    """With no matches: a flag byte before each eight literals."""
    body = b"".join(b"\0" + data[at : at + 8] for at in range(0, len(data), 8))
    return b"\1" + struct.pack("<H", 0xB000 | len(body) - 1) + body


def compiled_macro(text):
    """The cache that Office keeps before a module's source, with one line that only holds this text."""
    line = struct.pack("<HH", 0xB6, len(text)) + text.encode().ljust(len(text) + len(text) % 2, b"\0")
    head = bytearray(0x100 + 0x3C)
    struct.pack_into("<I", head, 0x19, 0x100)
    return bytes(head) + struct.pack("<3H4xH2xI10x", 0xCAFE, 1, 1, len(line), 0) + line


def vba_streams(source, root="", compiled=b""):
    def record(kind, content=b""):
        return struct.pack("<HI", kind, len(content)) + content

    project = [(1, b"\1\0\0\0"), (2, b"\t\4\0\0"), (0x14, b"\t\4\0\0"), (3, b"\xe4\4"), (4, b"Project")]
    project += [(5, b""), (0x40, b""), (6, b""), (0x3D, b""), (7, bytes(4)), (8, bytes(4))]
    module = [
        (0x0C, b""),
        (0x3C, b""),
        (0x0F, b"\1\0"),
        (0x13, b"\xff\xff"),
        (0x19, b"Module1"),
        (0x47, wide("Module1")),
    ]
    module += [
        (0x1A, b"Module1"),
        (0x32, wide("Module1")),
        (0x1C, b""),
        (0x48, b""),
        (0x31, struct.pack("<I", len(compiled))),
        (0x1E, bytes(4)),
    ]
    module += [(0x2C, b"\xff\xff"), (0x21, b""), (0x2B, b""), (0x10, b"")]
    version = record(9, bytes(4)) + bytes(2)
    listing = b"".join(record(*one) for one in project) + version + b"".join(record(*one) for one in module)
    code = f'Attribute VB_Name = "Module1"\n{source}\n'.replace("\n", "\r\n").encode()
    return {
        f"{root}PROJECT": b"Module=Module1\r\n",
        f"{root}VBA/_VBA_PROJECT": b"\xcc\x61\xff\xff\0\0\0",
        f"{root}VBA/dir": _vba_compressed(listing),
        f"{root}VBA/Module1": compiled + _vba_compressed(code),
    }


def package(name, content):
    """A file as an object, without the length that its stream begins with."""
    path = f"C:\\{name}\0".encode()
    return b"\2\0" + name.encode() + b"\0" + path + struct.pack("<II", 0x30000, len(path)) + path + sized(content)


def sized(content):
    return struct.pack("<I", len(content)) + content


def relationships(*listed):
    """Each is a type and a target. Their ids count from r0."""
    rows = (
        f'<Relationship Id="r{number}" Type="{RELATIONSHIPS}/{kind}" Target="{target}"'
        + (' TargetMode="External"/>' if ":" in target or "\\" in target else "/>")
        for number, (kind, target) in enumerate(listed)
    )
    namespace = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{namespace}">{"".join(rows)}</Relationships>'


def _open_xml(main, parts):
    types = '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types"/>'
    parts = {"[Content_Types].xml": types, "_rels/.rels": relationships(("officeDocument", main)), **parts}
    return as_zip({name: one if isinstance(one, bytes) else one.encode() for name, one in parts.items()})


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def field(*pieces):
    """Its instruction is split over several runs, as Word splits it."""
    marks = [f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "end")]
    return "".join(
        one if one.startswith("<") else f"<w:r><w:instrText>{one}</w:instrText></w:r>" for one in pieces
    ).join(marks)


def as_docx(body="<w:r><w:t>Minutes of the meeting</w:t></w:r>", related=(), parts=None):
    own = {
        "word/document.xml": f"<w:document {WORD}><w:body><w:p>{body}</w:p></w:body></w:document>",
        "word/_rels/document.xml.rels": relationships(*related),
    }
    return _open_xml("word/document.xml", own | (parts or {}))


def as_docm(source, body=None):
    return as_docx(body or run("Figures"), parts={"word/vbaProject.bin": compound(vba_streams(source))})


def cells(*formulas, root="worksheet"):
    row = "".join(f"<c><f>{formula}</f></c>" for formula in formulas)
    return f"<{root} {SHEET}><sheetData><row>{row}</row></sheetData></{root}>"


def as_xlsx(*formulas, workbook="", parts=None):
    own = {"xl/workbook.xml": f"<workbook {SHEET}>{workbook}</workbook>", "xl/worksheets/sheet1.xml": cells(*formulas)}
    return _open_xml("xl/workbook.xml", own | (parts or {}))


def as_pptx(slide, *related):
    drawing = f'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" xmlns:r="{RELATIONSHIPS}"'
    parts = {
        "ppt/slides/slide1.xml": f"<sld {drawing}><a:r>{slide}</a:r></sld>",
        "ppt/slides/_rels/slide1.xml.rels": relationships(*related),
    }
    return _open_xml("ppt/presentation.xml", parts)


def as_odt(body, parts=None):
    names = f'{OPEN_DOCUMENT} xmlns:xlink="http://www.w3.org/1999/xlink"'
    content = f"<office:document-content {names}>{body}</office:document-content>".encode()
    return as_zip({"mimetype": b"application/vnd.oasis.opendocument.text", "content.xml": content, **(parts or {})})


def locked_office(document, password):
    """The library garbles what it encrypts if that is under 4,096 bytes."""
    with zipfile.ZipFile(padded := io.BytesIO(document), "a") as archive:
        archive.writestr("docProps/custom.xml", f"<Properties>{' ' * 4096}</Properties>")
    OOXMLFile(padded).encrypt(password, output := io.BytesIO())
    return output.getvalue()


def as_doc(text="Minutes of the meeting", template="", streams=None):
    """Its text is stored in two pieces, the later one first."""
    start = 1024
    first = text[: len(text) // 2].encode("cp1252")
    second = wide(text[len(text) // 2 :])
    places = (2 * (start + len(second)) | 1 << 30, start)
    pieces = struct.pack("<3I", 0, len(first), len(text)) + b"".join(struct.pack("<2xI2x", at) for at in places)
    listing = b"\2" + sized(pieces)
    strings = struct.pack("<HHHHH", 0xFFFF, 2, 0, 0, len(template)) + wide(template)
    header = struct.pack("<HH6xH", 0xA5EC, 0xC1, 0x0200).ljust(154 + 8 * 32, b"\0")
    header += struct.pack("<4I", len(listing), len(strings), 0, len(listing))
    own = {"WordDocument": header.ljust(start, b"\0") + second + first, "1Table": listing + strings}
    return compound(own | (streams or {}))


def biff(kind, content=b""):
    return struct.pack("<HH", kind, len(content)) + content


def as_xls(text="Figures", sheet_kind=0, state=0, records=b"", streams=None):
    def begin(kind):
        return biff(0x809, struct.pack("<HHHHII", 0x600, kind, 0, 0, 0, 0))

    def book(offset):
        return (
            begin(5)
            + biff(0x85, struct.pack("<IBBBB", offset, state, sheet_kind, 5, 0) + b"Sheet")
            + records
            + biff(10)
        )

    sheet = begin(0x40 if sheet_kind else 0x10) + biff(
        0x204, struct.pack("<4HB", 0, 0, 0, len(text), 0) + text.encode()
    )
    return compound({"Workbook": book(len(book(0))) + sheet + biff(10)} | (streams or {}))


def atom(kind, content, instance=0):
    return struct.pack("<HHI", instance << 4, kind, len(content)) + content


def stored_object(content):
    return atom(4113, struct.pack("<I", len(content)) + zlib.compress(content), 1)


def as_ppt(*atoms):
    body = b"".join((atom(4000, wide("Agenda")), *atoms))
    return compound({"PowerPoint Document": struct.pack("<HHI", 0xF, 1000, len(body)) + body})


def as_rtf(body):
    return f"{{\\rtf1\\ansi\\ansicpg1252{{\\fonttbl{{\\f0 Arial;}}}}{body}\\par}}".encode()


def rtf_object(kind, content, words=""):
    data = struct.pack("<II", 0x501, 2) + sized(kind.encode() + b"\0") + bytes(8) + sized(content)
    return f"{{\\object\\objemb{words}{{\\*\\objdata {data.hex()}}}}}"


def as_onenote(name, content):
    start = uuid.UUID("7b5c52e4-d88c-4da7-aeb1-5378d02996d3").bytes_le.ljust(1024, b"\0")
    file = uuid.UUID("bde316e7-2665-4511-a4c4-8d4d0b7a9eac").bytes_le + struct.pack("<Q12x", len(content)) + content
    return start + wide(name) + bytes(8) + file + bytes(24)


def as_lnk(target, arguments="", icon=""):
    flags = 0x88 | (0x20 if arguments else 0) | (0x40 if icon else 0)
    header = struct.pack("<I16sI", 76, uuid.UUID("00021401-0000-0000-c000-000000000046").bytes_le, flags)
    strings = (struct.pack("<H", len(text)) + wide(text) for text in (target, arguments, icon) if text)
    return header.ljust(60, b"\0") + struct.pack("<I12x", 1) + b"".join(strings) + bytes(4)


def qr_code(text, scale=4):
    drawn = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode).to_image(scale=scale)
    return Image.frombytes("L", drawn.shape[::-1], bytes(memoryview(drawn)))


def saved(picture, form="PNG"):
    picture.save(output := io.BytesIO(), form)
    return output.getvalue()


def logo():
    return saved(Image.linear_gradient("L").resize((120, 40)))


def picture_of(text, size=22):
    """Return a grey picture of some lines of text."""
    font = ImageFont.truetype("/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf", size)
    picture = Image.new("L", (size * 42, size * 2 * (text.count("\n") + 2)), 255)
    ImageDraw.Draw(picture).multiline_text((size, size), text, font=font, spacing=size // 2)
    return picture


def as_scan(picture):
    return saved(picture, "PDF")


def as_xlsb(text, parts=None):
    """Return a binary workbook with one cell."""

    def record(number, content=b""):
        return (
            (bytes([number]) if number < 128 else bytes([number & 127 | 128, number >> 7]))
            + length_of(content)
            + content
        )

    def length_of(content):
        return bytes([len(content)]) if len(content) < 128 else bytes([len(content) & 127 | 128, len(content) >> 7])

    def string(value):
        return struct.pack("<I", len(value)) + wide(value)

    sheets = record(156, struct.pack("<II", 0, 1) + string("r0") + string("Sheet1"))
    cell = record(0, bytes(17)) + record(6, bytes(8) + string(text))
    own = {
        "xl/workbook.bin": record(131) + record(143) + sheets + record(144) + record(157, bytes(26)) + record(132),
        "xl/_rels/workbook.bin.rels": relationships(("worksheet", "worksheets/sheet1.bin")),
        "xl/worksheets/sheet1.bin": record(129) + record(148, bytes(16)) + record(145) + cell + record(146),
    }
    return _open_xml("xl/workbook.bin", own | (parts or {}))


def action(kind, **entries):
    return pikepdf.Dictionary(S=pikepdf.Name(f"/{kind}"), **entries)


def drawn_as_squares(picture):
    dark = ((x, y) for x in range(picture.width) for y in range(picture.height) if not picture.getpixel((x, y)))
    return "".join(f"{100 + 3 * x} {500 - 3 * y} 3 3 re " for x, y in dark) + "f"


def as_pdf(text="Invoice 1042", click=None, picture=None, drawing="", pages=1, files=None, password="", **catalogue):
    """All but the text is on its last page. `click` is the action of a link over the text."""
    pdf = pikepdf.new()
    name = pikepdf.Name
    font = pikepdf.Dictionary(Type=name.Font, Subtype=name.Type1, BaseFont=name.Helvetica)
    for _ in range(pages):
        page = pdf.add_blank_page()
        page.Resources = pikepdf.Dictionary(Font=pikepdf.Dictionary(F=font))
        page.Contents = pdf.make_stream(f"BT /F 12 Tf 72 700 Td ({text}) Tj ET ".encode())
    if click is not None:
        page.Annots = [pikepdf.Dictionary(Subtype=name.Link, Rect=[70, 695, 500, 715], A=click)]
    if picture:
        facts = {"Width": picture.width, "Height": picture.height, "ColorSpace": name.DeviceGray, "BitsPerComponent": 8}
        page.Resources.XObject = pikepdf.Dictionary(I=pdf.make_stream(picture.tobytes(), Subtype=name.Image, **facts))
        drawing += " q 20 0 0 20 72 500 cm /I Do Q"
    page.contents_add(drawing.encode())
    for file_name, content in (files or {}).items():
        pdf.attachments[file_name] = content
    for key, value in catalogue.items():
        pdf.Root[f"/{key}"] = value
    lock = pikepdf.Encryption(user=password, owner="owner") if password else None
    pdf.save(output := io.BytesIO(), encryption=lock, object_stream_mode=pikepdf.ObjectStreamMode.generate)
    return output.getvalue()


def as_invitation(*lines):
    event = ["BEGIN:VEVENT", "UID:1@corp.example", "DTSTART:20270105T090000Z", "SUMMARY:Planning", *lines, "END:VEVENT"]
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", "METHOD:REQUEST", *event, "END:VCALENDAR", ""]).encode()
