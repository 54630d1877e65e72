"""Brands that are often imitated, each with the domains from which it writes. The setting mail.brands adds others."""


def _domains(listed: str) -> tuple[str, ...]:
    return tuple(listed.split())


_MICROSOFT = _domains(
    "microsoft.com microsoftonline.com office.com office365.com live.com sharepointonline.com azure.com windows.com"
)
_AMAZON = _domains(
    "amazon.com amazon.de amazon.fr amazon.es amazon.it amazon.nl amazon.ca amazon.in amazon.co.uk amazon.co.jp "
    "amazon.com.br amazon.com.au amazonaws.com"
)
BRANDS = {
    "Microsoft": _MICROSOFT,
    "Office 365": _MICROSOFT,
    "OneDrive": _MICROSOFT,
    "SharePoint": _MICROSOFT,
    "Google": _domains("google.com youtube.com"),
    "Apple": _domains("apple.com itunes.com"),
    "iCloud": _domains("apple.com"),
    "Amazon": _AMAZON,
    "PayPal": _domains("paypal.com paypal.de paypal.fr paypal.es paypal.it paypal.nl paypal.co.uk"),
    "DocuSign": _domains("docusign.com docusign.net"),
    "Adobe": _domains("adobe.com adobesign.com"),
    "Dropbox": _domains("dropbox.com dropboxmail.com"),
    "WeTransfer": _domains("wetransfer.com"),
    "LinkedIn": _domains("linkedin.com"),
    "Facebook": _domains("facebook.com facebookmail.com meta.com"),
    "Netflix": _domains("netflix.com"),
    "Okta": _domains("okta.com"),
    "Zoom": _domains("zoom.us zoom.com"),
    "DHL": _domains("dhl.com dhl.de"),
    "FedEx": _domains("fedex.com"),
    "UPS": _domains("ups.com"),
    "Norton": _domains("norton.com nortonlifelock.com"),
    "McAfee": _domains("mcafee.com"),
    "Geek Squad": _domains("geeksquad.com bestbuy.com"),
}
