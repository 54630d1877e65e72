"""Readers, which extract the text, links and code of a mail or a document without opening it in its program."""
