"""Which files the run made, and which were there before it."""

import posixpath

from blastcell.model.steps import Step

_MAKING = ("create", "mkdir", "symlink")
_MAX_PATHS = 500_000
_MAX_BROUGHT = 1000


class Ages:
    """Tracks which paths are new. A moved or linked file keeps its age, and an unknown path has its folder's."""

    def __init__(self) -> None:
        self._is_new: dict[str, bool] = {}
        self._brought: list[str] = []  # old files in new folders

    def is_new(self, path: str) -> bool:
        while path not in self._is_new:
            if (above := posixpath.dirname(path)) == path or not self._is_new:
                return False
            path = above
        return self._is_new[path]

    def note(self, step: Step) -> None:
        """Account for a step that succeeded."""
        if len(self._is_new) >= _MAX_PATHS or len(self._brought) >= _MAX_BROUGHT:
            self._is_new.clear()  # To take a new file for an old one only makes rules stricter.
            self._brought.clear()
        if step.action in _MAKING:
            self._is_new[step.subject] = True
        elif step.action in ("rename", "link") and step.details:
            self._follow(step.details["from"], step.subject)

    def _follow(self, source: str, path: str) -> None:
        self._is_new[path] = self.is_new(source)
        inside = [old for old in self._brought if old.startswith(f"{source}/")]
        self._is_new |= {path + old.removeprefix(source): False for old in inside}
        self._brought += (path + old.removeprefix(source) for old in inside)
        if not self._is_new[path] and self.is_new(posixpath.dirname(path)):
            self._brought.append(path)
