"""The domains at which anyone can have a mailbox."""

_YAHOO = "com co.uk co.in co.jp co.id co.nz com.ar com.au com.br com.mx com.ph com.sg com.tw ca de es fr gr ie in it se"
_HOTMAIL = "com co.uk co.jp co.nz com.ar com.au com.br be ca ch de dk es fi fr it nl no se"
_OUTLOOK = "com com.au com.br at be de dk es fr ie in it jp pt"
_LIVE = "com co.uk com.ar com.au com.mx at be ca de dk fr ie in it jp nl no se"
_SUFFIXES_BY_NAME = {
    "gmail": "com",
    "googlemail": "com",
    "outlook": _OUTLOOK,
    "hotmail": _HOTMAIL,
    "live": _LIVE,
    "msn": "com",
    "yahoo": _YAHOO,
    "ymail": "com",
    "aol": "com co.uk de fr",
    "icloud": "com",
    "me": "com",
    "proton": "me",
    "protonmail": "com ch",
    "gmx": "com net at ch co.uk de es fr us",
    "web": "de",
    "mail": "com de ru",
    "email": "com cz de it",
    "yandex": "com by kz ru",
    "zoho": "com",
    "zohomail": "com eu in",
    "qq": "com",
    "163": "com",
    "126": "com",
    "tutanota": "com de",
    "tuta": "com io",
    "fastmail": "com fm",
    "t-online": "de",
    "orange": "fr",
    "libero": "it",
    "seznam": "cz",
}
# Nobody can register a name under .example, so an exercise may use one in place of the provider's.
_FREE_MAIL = frozenset(
    f"{name}.{suffix}" for name, suffixes in _SUFFIXES_BY_NAME.items() for suffix in (*suffixes.split(), "example")
)


def is_free_mail(domain: str) -> bool:
    """Tell whether anyone can get an address at this domain, so that it does not identify the sender."""
    return domain in _FREE_MAIL
