"""Photos, and recordings whose containers are whole. What they would play is mostly zeros."""

import io
import random
import struct
import wave

from PIL import Image, ImageFilter


def photo(form="JPEG", size=(64, 48), seed=0):
    """Make a picture with soft shapes and a little grain, which compresses much as a photograph does."""
    chance = random.Random(seed)
    shapes = Image.frombytes("RGB", (16, 12), chance.randbytes(576)).resize(size, Image.Resampling.BICUBIC)
    grain = Image.frombytes("RGB", size, chance.randbytes(3 * size[0] * size[1])).filter(ImageFilter.BoxBlur(1))
    Image.blend(shapes, grain, 0.3).save(output := io.BytesIO(), form, quality=90)
    return output.getvalue()


def box_head(name, size):
    return struct.pack(">I4s", 8 + size, name)


def as_mp4(content=bytes(2000)):
    parts = {b"ftyp": b"isom\0\0\2\0isomiso2mp41", b"moov": bytes(100), b"mdat": content}
    return b"".join(box_head(name, len(part)) + part for name, part in parts.items())


def as_wav():
    with wave.open(output := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    return output.getvalue()


def _ogg_page(content):
    return b"OggS\0\2" + bytes(20) + bytes([1, len(content)]) + content


_MP3_FRAME = b"\xff\xfb\x90\x00".ljust(417, b"\0")
_MATROSKA_HEAD = b"\x1a\x45\xdf\xa3\x87\x42\x82\x84webm"
RECORDINGS = {
    "a.mp4": as_mp4(),
    "a.wav": as_wav(),
    "a.mp3": b"ID3\3\0\0\0\0\0\x10" + bytes(16) + 5 * _MP3_FRAME + b"TAG".ljust(128),
    "a.ogg": _ogg_page(b"\1vorbis".ljust(30, b"\0")) + _ogg_page(bytes(200)),
    "a.webm": _MATROSKA_HEAD + b"\x18\x53\x80\x67\x8a" + b"\xec\x88" + bytes(8),
}
