"""A Java archive."""

import re

from blastcell.model.intake import Identity, Outline
from blastcell.model.steps import Actor, Step
from blastcell.platforms.kind import Kind

_READ_AT_START = re.compile(r"/proc/(cpuinfo|meminfo|\d+/net/(if_inet6|ipv6_route))")


class _Jar(Kind):
    def recognise(self, outline: Outline) -> Identity | None:
        has_a_manifest = outline.type == "zip archive" and "META-INF/MANIFEST.MF" in outline.names
        if has_a_manifest and any(name.endswith(".class") for name in outline.names):
            return Identity("Java archive", self.name)
        return None

    def owns(self, actor: Actor, step: Step, origin: str) -> bool:
        is_the_jvm_reading = step.action in ("open", "read") and actor.path.endswith("/bin/java")
        return is_the_jvm_reading and bool(_READ_AT_START.fullmatch(step.subject))


JAR = _Jar(
    name="jar",
    profile="runtimes",
    argv=("/usr/bin/java", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-jar"),
    program="java",
    sign="read",
    cannot_load=r"no main manifest attribute|^Error: (Could not find|Invalid or corrupt|Main method|Linkage)"
    r"|NoClassDefFoundError|ClassNotFoundException|UnsatisfiedLinkError|HeadlessException",
    uncaught_code=1,
    can_mute_errors=True,
    uncaught=r"^Exception in thread ",
)
