"""What Outlook's two formats share: headers kept as one text, and a body in compressed RTF."""

import email.parser

import compressed_rtf

from blastcell.intake._readers._office.rtf import read_rtf_content
from blastcell.intake._readers.mail._headers import headers_of, refolded
from blastcell.intake._readers.notes import Headers, Notes
from blastcell.intake._saved_mail import messages


def header_block(text: str) -> Headers:
    """Parse the headers with which a mail arrived."""
    data = refolded(messages(text.encode(errors="replace"))[0])
    return headers_of(email.parser.BytesHeaderParser().parsebytes(data))


def read_compressed_rtf(data: bytes, notes: Notes) -> None:
    with notes.part("its body in RTF"):
        content = compressed_rtf.decompress(data + b"\0")  # TNEF's parser drops a final zero.
        notes.to_scan(content)
        read_rtf_content(content.rstrip(b"\0"), notes)
