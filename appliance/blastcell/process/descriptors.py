"""How many files a role may have open."""

import resource

_MOST_FILES = 65536


def allow_many_files() -> None:
    """Raise the limit on open files. A full pool or many clients would exhaust a shell's 1,024."""
    ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(_MOST_FILES, ceiling), ceiling))
