"""A Ruby gem."""

from blastcell.model.intake import Identity, Outline
from blastcell.platforms._packages.package import HOME, Package
from blastcell.platforms.kind import GUEST_SCRIPTS


class _Gem(Package):
    def recognise(self, outline: Outline) -> Identity | None:
        is_a_gem = outline.archive_suffix == ".tar" and {"metadata.gz", "data.tar.gz"} <= outline.names
        return Identity("Ruby gem", self.name) if is_a_gem else None


GEM = _Gem(
    name="gem",
    profile="runtimes",
    argv=("/usr/bin/ruby", f"{GUEST_SCRIPTS}/gem_steps.rb"),
    suffix=".gem",
    guest_scripts=("gem_steps.rb",),
    own_tree=rf"(/var/lib/gems|{HOME}/\.local/share/gem)/",
)
