"""Languages that a Windows desktop runs and no guest does. They are recognised so that no other kind gets them."""

from blastcell.platforms._kind import Language

NOT_RUN = {
    "powershell": Language(
        type="PowerShell script",
        suffixes="ps1|psm1|psd1|ps1xml",
        signs=r"(\$\w+ ?= ?)?\(?((Invoke|New|Get|Set|Start|Write|Add|Remove)-[A-Z]\w+"
        r"|(?i:iex|iwr|irm)\b|\[System\.)"
        r"|\$\w+ ?= ?[\"'][^\n]{0,500}[\"'][ \t]*$|[^\n]{0,200}\$env:\w",
        is_for_windows=True,
    ),
    "wsh": Language(
        type="Windows Script Host script",
        suffixes="vbs|vbe|jse|wsf|wsh|wsc|sct|hta",
        signs=r"(?i:[^\n]{0,200}\b(CreateObject|ActiveXObject) ?\(|WScript\.|On Error Resume)",
        is_for_windows=True,
    ),
    "markup": Language(type="HTML or XML document", suffixes="html?|xhtml|shtml|mht(ml)?|svg", is_for_windows=True),
}
