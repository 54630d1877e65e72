"""The button that is clicked on a page of a wizard."""

import runpy
from pathlib import Path

import pytest

PAGES = runpy.run_path(next((Path(__file__).parents[2] / "guest_profiles/scripts").rglob("wizard_pages.py")))
PUSH = 0
DEFAULT = 1
CHECKBOX = 3
RADIO = 9
LINK = 14
DEFAULT_LINK = 15
DISABLED = 0x08000000


@pytest.mark.parametrize(
    ("controls", "clicked"),
    [
        ([("< &Back", PUSH), ("&Next >", PUSH), ("Cancel", DEFAULT)], "Next"),
        ([("Anuluj", PUSH), ("&Dalej >", DEFAULT)], "Dalej"),
        ([("Close", PUSH), ("Install", PUSH)], "Install"),
        ([("Next", DISABLED), ("I do not accept", RADIO), ("I accept", RADIO)], "I accept"),
        ([("Install", DISABLED), ("Send news", CHECKBOX), ("I agree to the terms", CHECKBOX)], "I agree to the terms"),
        ([("Next", DISABLED), ("Cancel", PUSH)], None),
        ([("Cancel", DEFAULT)], None),
        ([("For me", LINK), ("For all users", DEFAULT_LINK), ("Cancel", PUSH)], "For all users"),
    ],
)
def test_the_click_leads_on_and_never_back(controls, clicked):
    lines = [f"control\t{handle}\t{style}\t100\t0\tbutton\t{text}" for handle, (text, style) in enumerate(controls, 2)]
    (window,) = PAGES["parse_windows"]("\n".join(["window\t1\t0\t0\t0\t#32770\tSetup", *lines]))
    control = PAGES["next_click"](window)
    assert (control and control.label) == clicked
