"""Microsoft's Script Encoder, which makes .vbe and .jse files. It substitutes from three fixed alphabets in turn."""

import re
from collections.abc import Iterator

_BLOCK = re.compile(r"#@~\^[\w+/]{6}==(.*?)(?:[\w+/]{6}==\^#~@|\Z)", re.DOTALL)
_ESCAPES = {"&": "\n", "#": "\r", "*": ">", "!": "<", "$": "@"}
_ENCODED = [chr(code) for code in (9, *range(32, 128)) if chr(code) not in "<>@"]
_PLAIN = (
    "572e477a56426a2f26494134325b7672433839704568714f09624423757e5e774a615d224b6f4e3b4c50672a7d7454"
    "2b2d2c306e6b66352521644d52633f7b7829287359337f6d55537c3a5f65465831696c5a48275c3d24793760512036",
    "6e2d755260715e495c627d2936207c7a7f6b63332b68516676316454433a7e452c2a7427374479592f6f26726a397b"
    "3f387767534734785d30235a5b6c485570692e4c21244e5009567335614b583b57226d4d2528464a32413d5f4f4265",
    "7b323021295b38333d583a3565395c5673664e456b6259785e7d4a6d716053422748727531374d5222546a47642d20"
    "7f2e4c5d7e6c6f797443267625242b28234134092a443f773b55696163506751494f46687c36706e7a2f5f4b5a2c57",
)
_ALPHABETS = [dict(zip(_ENCODED, bytes.fromhex(plain).decode(), strict=True)) for plain in _PLAIN]
_ALPHABET_ORDER = "0120121221210212021200122102122100212120200120210212001220012021"


def _decoded(block: str) -> Iterator[str]:
    position = 0
    for token in re.findall(r"@.|.", block, re.DOTALL):
        if len(token) == 2:
            yield _ESCAPES.get(token[1], token)
        else:
            yield _ALPHABETS[int(_ALPHABET_ORDER[position % len(_ALPHABET_ORDER)])].get(token, token)
        position += token.isascii()


def decoded_blocks(text: str) -> list[str]:
    return ["".join(_decoded(block)) for block in _BLOCK.findall(text)]
