"""A Debian package."""

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._packages.package import Package, planner


class _Deb(Package):
    def recognise(self, outline: Outline) -> Identity | None:
        return Identity(outline.type, self.name) if outline.type == "Debian package" else None


DEB = _Deb(
    name="deb",
    argv=planner("deb_steps.py"),
    guest_scripts=("steps.py", "deb_steps.py"),
    ecosystems=("debian",),
    program="dpkg(-deb)?",
    helpers="dpkg-(deb|split|query)",
    bookkeeping=r"/var/lib/dpkg/|/var/log/dpkg\.log$|/tmp/dpkg-deb\.|.*\.dpkg-(new|tmp)(/|$)",
    own_tree=r"/usr/share/(doc|man|info|locale|licenses|lintian)/",
    staged_suffix=r"\.dpkg-new",
    backup_suffix=".dpkg-tmp",
    installs_as="/usr/bin/dpkg",
)
