"""Mail gateways that replace a link with a number of their own."""

import re

_HOSTS = re.compile(r"(protect(-\w+)?\.mimecast|url\.[\w.]+\.mimecastprotect)\.(com|example|test)")


def hides_its_target(host: str) -> bool:
    """Tell whether only the gateway knows where a link on this host leads. Anyone can edit its `domain` parameter."""
    return bool(_HOSTS.fullmatch(host))
