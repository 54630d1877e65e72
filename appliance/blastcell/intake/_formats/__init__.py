"""Reading one archive of each format. Nothing is ever written under an entry's name."""
