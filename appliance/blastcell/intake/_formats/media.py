"""Finding where a picture or a recording ends, by following the structure of its format. Nothing is decoded."""

import io
import re
from collections.abc import Callable
from functools import partial
from typing import BinaryIO, Literal

from blastcell.intake._formats.entries import DamagedError

_BOXES = b"ftyp moov mdat free skip wide pnot uuid meta meco moof mfra styp sidx ssix prft emsg pdin udta sefd mpvd"
_MATROSKA_PARTS = (0x1A45DFA3, 0x18538067, 0xEC)  # its header, its segment, and padding
_MP3_KILOBITS = {
    (3, 1): (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),  # by version and layer
    (3, 2): (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
}
_MP3_KILOBITS_AT_LOW_RATES = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160)
_MP3_RATES = (44100, 48000, 32000)
_AMR_FRAME_BYTES = {
    b"#!AMR\n": (13, 14, 16, 18, 20, 21, 27, 32, 6, 0, 0, 0, 0, 0, 0, 1),
    b"#!AMR-WB\n": (18, 24, 33, 37, 41, 47, 51, 59, 61, 6, 0, 0, 0, 0, 1, 1),
}
_ID3_V1_BYTES = 128
_LAST_FLAC_FRAME_WITHIN = 1 << 17
_FLAC_FRAMES_TRIED = 8
_JPEG_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_PADDING_WITHIN = 1 << 16


class _Media:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, io.SEEK_END)

    def at(self, offset: int, length: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(length)

    def number(self, offset: int, length: int, order: Literal["big", "little"] = "big") -> int:
        return int.from_bytes(self.at(offset, length), order)

    def follow(self, length_at: "Callable[[_Media, int], int]", start: int = 0) -> int:
        """Go from one part to the next, and return the offset at which there is none."""
        at = start
        while at < self.size and (length := length_at(self, at)) > 0:
            at += length
        return at


def _box(media: _Media, at: int) -> int:
    if media.at(at + 4, 4) not in _BOXES.split():
        return 0
    length = media.number(at, 4)
    return media.number(at + 8, 8) if length == 1 else length or media.size - at


def _chunk(names: tuple[bytes, ...], order: Literal["big", "little"], media: _Media, at: int) -> int:
    return 8 + media.number(at + 4, 4, order) if media.at(at, 4) in names else 0


def _ogg_page(media: _Media, at: int) -> int:
    segments = media.number(at + 26, 1)
    return 27 + segments + sum(media.at(at + 27, segments)) if media.at(at, 4) == b"OggS" else 0


def _ebml_element(media: _Media, at: int, *, is_at_the_top: bool) -> int:
    name_bytes = 9 - media.number(at, 1).bit_length()
    size_bytes = 9 - media.number(at + name_bytes, 1).bit_length()
    if name_bytes > 4 or size_bytes > 8 or (is_at_the_top and media.number(at, name_bytes) not in _MATROSKA_PARTS):
        return 0
    unknown = (1 << 7 * size_bytes) - 1
    size = media.number(at + name_bytes, size_bytes) & unknown
    content = at + name_bytes + size_bytes
    if size != unknown:
        return content + size - at
    # A live recording does not say how long its segment and its clusters are, so their elements are followed.
    return (media.follow(partial(_ebml_element, is_at_the_top=False), content) if is_at_the_top else content) - at


def _tag(media: _Media, at: int) -> int:
    head = media.at(at, 16)
    if head.startswith(b"ID3"):
        return 10 + sum((byte & 0x7F) << 7 * (3 - place) for place, byte in enumerate(head[6:10]))
    if head.startswith(b"APETAGEX"):
        return 32 + int.from_bytes(head[12:16], "little")
    return _ID3_V1_BYTES if head.startswith(b"TAG") and at + _ID3_V1_BYTES <= media.size else 0


def _audio_frame(media: _Media, at: int) -> int:
    """Return the length of a frame of MP3 or AAC, a tag, or padding. The last frame is often cut short."""
    header = media.number(at, 4)
    if header >> 21 != 0x7FF:
        following = media.at(at, _PADDING_WITHIN)
        return _tag(media, at) or len(following) - len(following.lstrip(b"\0"))
    version = header >> 19 & 3
    layer = header >> 17 & 3
    bit_rate = header >> 12 & 15
    rate = header >> 10 & 3
    if layer == 0:
        return min(media.number(at + 3, 3) >> 5 & 0x1FFF, media.size - at)
    if bit_rate in (0, 15) or rate == 3:
        return 0
    kilobits = _MP3_KILOBITS.get((version, layer), _MP3_KILOBITS_AT_LOW_RATES)[bit_rate]
    samples = 576 if version != 3 and layer == 1 else 1152
    hertz = _MP3_RATES[rate] >> {3: 0, 2: 1}.get(version, 2)
    return min(samples * kilobits * 125 // hertz + (header >> 9 & 1), media.size - at)


def _amr_frame(lengths: tuple[int, ...], media: _Media, at: int) -> int:
    header = media.number(at, 1)
    return 0 if header & 0x83 else lengths[header >> 3]


def _mpeg_packet(media: _Media, at: int) -> int:
    head = media.at(at, 14).ljust(14, b"\0")
    if not head.startswith(b"\0\0\1") or head[3] < 0xB9:
        return int(head[0] == 0)
    if head[3] == 0xBA:
        return 14 + (head[13] & 7) if head[4] >> 6 == 1 else 12
    return 4 if head[3] == 0xB9 else 6 + int.from_bytes(head[4:6])


def _crc_16(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte << 8
        for _ in range(8):
            crc = (crc << 1 ^ (0x18005 if crc & 0x8000 else 0)) & 0xFFFF
    return crc


def _end_of_flac(media: _Media) -> int:
    """FLAC's frames do not give their length, so this looks for a last one whose checksum ends the file."""
    has_a_tag = media.at(max(media.size - _ID3_V1_BYTES, 0), 3) == b"TAG"
    end = media.size - _ID3_V1_BYTES * has_a_tag
    start = max(end - _LAST_FLAC_FRAME_WITHIN, 0)
    tail = media.at(start, end - start)
    frames = [found.start() for found in re.finditer(rb"\xff[\xf8\xf9]", tail)][-_FLAC_FRAMES_TRIED:]
    if not any(_crc_16(tail[at:]) == 0 for at in reversed(frames)):
        raise DamagedError("it is cut short, or something is appended to it")
    return media.size


def _png_chunk(media: _Media, at: int) -> int:
    return 0 if media.at(at - 12, 8) == b"\0\0\0\0IEND" else 12 + media.number(at, 4)


def _gif_block(media: _Media, at: int) -> int:
    kind = media.at(at, 1)
    if kind not in (b"!", b","):
        return 0
    position = at + 2 if kind == b"!" else at + 11 + _gif_palette(media.number(at + 9, 1))
    while length := media.number(position, 1):
        position += 1 + length
    return position + 1 - at


def _gif_palette(flags: int) -> int:
    return 3 << (flags & 7) + 1 if flags & 0x80 else 0


def _end_of_jpeg(data: bytes) -> int:
    """Follow a JPEG and those that follow it. Cameras add previews and maps of depth, and Samsung adds a table."""
    at = 0
    while found := _JPEG_MARKER.search(data, at):
        at = found.end()
        if found[0] == b"\xff\xd9":
            following = data[at : at + _PADDING_WITHIN].lstrip(b"\0")
            if not following.startswith(b"\xff\xd8\xff"):
                return len(data) if data.endswith(b"SEFT") and b"SEFH" in data[at:] else at
        elif found[0] not in (b"\xff\xd8", b"\xff\x01"):
            at += int.from_bytes(data[at : at + 2])
    return len(data)


def _end_of_icon(media: _Media) -> int:
    entries = (6 + 16 * number for number in range(media.number(4, 2, "little")))
    return max((media.number(at + 8, 4, "little") + media.number(at + 12, 4, "little") for at in entries), default=6)


def _end_of_picture(media: _Media, head: bytes) -> int | None:
    if head.startswith(b"\xff\xd8"):
        end = _end_of_jpeg(media.at(0, media.size))
        return media.follow(_box, end) if media.at(end + 4, 4) == b"ftyp" else end  # A motion photo has a video.
    if head.startswith(b"\x89PNG"):
        return media.follow(_png_chunk, 33)
    if head.startswith(b"GIF8"):
        end = media.follow(_gif_block, 13 + _gif_palette(media.number(10, 1)))
        return end + (media.at(end, 1) == b";")
    if head.startswith(b"BM"):
        return min(media.number(2, 4, "little") or media.size, media.size)
    return _end_of_icon(media) if head.startswith(b"\0\0\1\0") and head[4:8] != b"ftyp" else None


def _end_of_container(media: _Media, head: bytes) -> int | None:
    if head[4:8] in _BOXES.split():
        return media.follow(_box)
    if head.startswith(b"RIFF"):
        return media.follow(partial(_chunk, (b"RIFF",), "little"))
    if head.startswith((b"FORM", b"MThd")):
        return media.follow(partial(_chunk, (b"FORM", b"MThd", b"MTrk"), "big"))
    if head.startswith(b"OggS"):
        return media.follow(_ogg_page)
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return media.follow(partial(_ebml_element, is_at_the_top=True))
    if head.startswith(b"\0\0\1\xba"):
        return media.follow(_mpeg_packet)
    for start, lengths in _AMR_FRAME_BYTES.items():
        if head.startswith(start):
            return media.follow(partial(_amr_frame, lengths), len(start))
    if media.at(_tag(media, 0), 4) == b"fLaC":
        return _end_of_flac(media)
    return media.follow(_audio_frame) if head.startswith((b"ID3", b"\xff")) else None


def end_of_media(file: BinaryIO) -> int | None:
    """Return the offset at which a file's own content ends, or None if its format is not one of these.

    Raise DamagedError if it is cut short.
    """
    media = _Media(file)
    head = media.at(0, 16)
    end = _end_of_picture(media, head)
    if end is None:
        end = _end_of_container(media, head)
    if end is not None and end > media.size:
        raise DamagedError("it is cut short")
    return end
