"""Opens a page or a document on the screen, and does there what a victim would."""

import os
import sys


def main(task: str, *operands: str) -> None:
    """Run a task. Each module is imported only if it is needed, which saves a second under emulation."""
    os.environ["DISPLAY"] = ":0"
    if task in ("page", "ready-browser", "warm-up"):
        import browsing

        {"page": browsing.visit, "ready-browser": browsing.make_ready, "warm-up": browsing.warm_up}[task](*operands)
    elif task in ("document", "ready-office"):
        import office

        {"document": office.visit, "ready-office": office.make_ready}[task](*operands)
    else:
        import pdf

        pdf.visit(*operands)


main(*sys.argv[1:])
