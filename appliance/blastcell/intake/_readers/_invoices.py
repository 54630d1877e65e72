"""Electronic invoices: UBL with Peppol and XRechnung, Cross Industry Invoice with ZUGFeRD, and FatturaPA."""

import base64

from lxml import etree

from blastcell.intake._readers.notes import Notes

_ROOTS = ("Invoice", "CreditNote", "CrossIndustryInvoice", "CrossIndustryDocument", "FatturaElettronica")
# An element of any other vocabulary could be one that a browser runs.
_NAMESPACES = (
    "urn:oasis:names:specification:ubl:",
    "urn:un:unece:uncefact:",
    "urn:ferd:",
    "http://ivaservizi.agenziaentrate.gov.it/",
    "http://www.w3.org/2000/09/xmldsig#",
    "http://uri.etsi.org/",
)
_ATTACHMENTS = ("EmbeddedDocumentBinaryObject", "AttachmentBinaryObject", "Attachment")
_PARSER = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True, remove_comments=True)


def read_invoice(data: bytes, notes: Notes) -> bool:
    """Read the words and the attachments of an invoice. Return False if this is other XML, or has more than data."""
    try:
        root = etree.fromstring(data, _PARSER)
    except etree.XMLSyntaxError:
        return False
    if root.getroottree().docinfo.doctype or root.xpath("//processing-instruction()"):
        return False
    names = [etree.QName(element) for element in root.iter("{*}*")]
    is_only_data = all(name.namespace is None or name.namespace.startswith(_NAMESPACES) for name in names)
    if not (is_only_data and names[0].namespace and names[0].localname in _ROOTS):
        return False
    texts = []
    for element, name in zip(root.iter("{*}*"), names, strict=True):
        text = (element.text or "").strip()
        if text and name.localname in _ATTACHMENTS:
            notes.embed(element.get("filename", "attachment").rpartition("/")[2], base64.b64decode(text))
        elif text and not text.startswith("urn:"):
            texts.append(text)
    notes.text("\n\n".join(texts))
    return True
