"""How many files a role may have open."""

import resource

_MOST_FILES = 65536


def allow_many_files() -> None:
    """A shell allows 1,024, which a full pool or a crowd of clients would use up."""
    ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(_MOST_FILES, ceiling), ceiling))
