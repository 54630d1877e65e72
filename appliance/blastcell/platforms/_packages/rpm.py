"""An RPM package. Debian's rpm runs its scriptlets, on installing it and on removing it."""

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._packages.package import Package, planner


class _Rpm(Package):
    def recognise(self, outline: Outline) -> Identity | None:
        return Identity(outline.type, self.name) if outline.type == "RPM package" else None


RPM = _Rpm(
    name="rpm",
    profile="runtimes",
    argv=planner("rpm_steps.py"),
    suffix=".rpm",
    guest_scripts=("steps.py", "rpm_steps.py"),
    helpers="rpm",
    bookkeeping=r"/var/lib/rpm/|/var/tmp/rpm-tmp\.|.*;[0-9a-f]{8}$",
    staged_suffix=";[0-9a-f]{8}",
)
