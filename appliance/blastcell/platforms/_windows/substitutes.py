"""The programs that do a Windows program's work under Wine: PowerShell 7, Mono, and our own for the tools."""

import re

from blastcell.model.steps import Actor, Step
from blastcell.platforms._windows.wine import Wine
from blastcell.platforms.runner import Runner
from blastcell.platforms.wine_paths import windows_path

_OWN_READS = re.compile(
    r"/opt/powershell/|/etc/(protocols|services|ld\.so|mono/|ssl/|passwd$|group$|nsswitch|hosts?\b|resolv|gai\.conf|os-release|timezone|locale)"
)


class _Substitute(Wine):
    path = re.compile(r"/usr/local/lib/windows/(python|curl)|/opt/powershell/pwsh|/usr/bin/mono-sgen")
    acts_for_its_parent = True

    def carried(self, argv: tuple[str, ...], named: str, folder: str) -> tuple[str, tuple[str, ...]] | None:
        return None

    def hands_over_to_itself(self, before: tuple[str, ...], argv: tuple[str, ...]) -> bool:
        return True

    def as_meant(self, step: Step) -> Step | None:
        """Translate a step's paths to Windows form.

        A substitute opens files directly, and not through Wine's server.
        """
        path = windows_path(step.subject)
        file = step.file._replace(path=path) if step.file else None
        details = step.details and {name: windows_path(value) for name, value in step.details.items()}
        return step._replace(subject=path, file=file, details=details)

    def owns(self, actor: Actor, step: Step) -> bool:
        is_monos_probe = "\\CASESENSITIVETEST" in step.subject
        return (
            super().owns(actor, step)
            or is_monos_probe
            or (step.action == "read" and bool(_OWN_READS.match(step.subject)))
        )


RUNNER: Runner = _Substitute()
