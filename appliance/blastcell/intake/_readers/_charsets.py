"""Text in the charset that its label names."""

import webencodings

from blastcell.intake._readers.notes import valid


def decoded(data: bytes, label: str | None) -> str:
    """Mail programs mean by a label what browsers do: gb2312 is GBK. Python knows the few that browsers do not."""
    known = webencodings.lookup(label or "utf-8")
    codec = known.codec_info.name if known and known.name != "replacement" else label
    try:
        return valid(data.decode(codec or "utf-8", "replace"))
    except (LookupError, ValueError):
        return data.decode(errors="replace")
