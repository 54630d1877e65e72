"""Text in the charset that its label names."""

import webencodings

from blastcell.intake._readers.notes import valid


def decoded(data: bytes, label: str | None) -> str:
    """Decode text as mail programs and browsers do, for whom gb2312 is GBK. Python knows the few other charsets."""
    known = webencodings.lookup(label or "utf-8")
    codec = known.codec_info.name if known and known.name != "replacement" else label
    try:
        return valid(data.decode(codec or "utf-8", "replace"))
    except (LookupError, ValueError):
        return data.decode(errors="replace")
