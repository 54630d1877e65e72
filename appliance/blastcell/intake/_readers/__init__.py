"""Readers: each tells what a mail or a document says and holds, without opening it as its program would."""
