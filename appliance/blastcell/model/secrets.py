"""The well-known secrets, and the hosts that each is meant to be sent to."""

import re

# Anyone can rent a host beneath these providers' domains, so only their own services count.
_AWS = r"(?!.*(s3|execute-api|lambda|compute|elb|ec2-))[\w.-]+\.amazonaws\.com"
_GOOGLE = r"(accounts\.google|(?!.*storage)[\w.-]+\.googleapis)\.com"
_GITHUB = r"((api|uploads)\.)?github\.com|raw\.githubusercontent\.com"
_NO_HOST = "(?!)"
# A pattern for the path or the $NAME of a secret, and one for its own hosts.
_SECRETS = {
    r"/\.aws(/|$)|^\$AWS_(SECRET|SESSION|ACCESS)": _AWS,
    r"/\.config/gcloud(/|$)|^\$GOOGLE_API_KEY": _GOOGLE,
    r"/\.azure(/|$)|^\$AZURE_CLIENT_SECRET": r"login\.microsoftonline\.com|management\.azure\.com",
    r"/\.npmrc$|^\$(NPM|NODE_AUTH)_TOKEN": r"registry\.(npmjs\.org|yarnpkg\.com)",
    r"/\.pypirc$|^\$(PYPI_|TWINE_PASSWORD)": r"(upload\.|test\.)?pypi\.org",
    r"/\.git-credentials$|/\.config/gh(/|$)|^\$(GITHUB|GH)_TOKEN": _GITHUB,
    r"^\$(CI_JOB|GITLAB)_TOKEN": r"gitlab\.com",
    r"^\$BUILDKITE_\w*TOKEN": r"(api|agent)\.buildkite\.com",
    r"^\$OPENAI_API_KEY": r"api\.openai\.com",
    r"^\$ANTHROPIC_API_KEY": r"api\.anthropic\.com",
    r"/\.docker(/config\.json)?$": r"[\w.-]+\.docker\.(io|com)",
    r"/\.ssh(/(?!known_hosts|config|.*\.pub$)|$)|/\.(kube|gnupg|password-store)(/|$)|^/etc/g?shadow$": _NO_HOST,
    r"/[._](netrc|pgpass|vault-token|\w*_history)$|(^|/)\.env(\.\w+)?$|^/proc/[^/]+/environ$|^\$\*$": _NO_HOST,
    r"/(Login Data|Cookies|Local State|logins\.json|key4\.db|cookies\.sqlite)$": _NO_HOST,
    r"/Local (Storage|Extension Settings)|/Keychains": _NO_HOST,
    r"/(\.bitcoin|\.ethereum|\.electrum|\.?exodus|solana)(/|$)|wallet\.dat$": _NO_HOST,
    r"^\$\w*(PRIVATE_KEY|MNEMONIC|SEED_PHRASE)$": _NO_HOST,
}
_COMPILED = [(re.compile(secret, re.IGNORECASE), re.compile(hosts)) for secret, hosts in _SECRETS.items()]
_ANY = re.compile("|".join(_SECRETS), re.IGNORECASE)


def is_known_secret(name: str) -> bool:
    """Tell whether a path, or a variable written as $NAME, is a well-known secret."""
    return bool(_ANY.search(name))


def belongs_to(secret: str, host: str) -> bool:
    """Tell whether a secret is meant for this host. A program's private file is, if its path has the host's name."""
    for pattern, own_hosts in _COMPILED:
        if pattern.search(secret):
            return bool(own_hosts.fullmatch(host))
    labels = host.split(".")
    return len(labels) > 1 and len(labels[-2]) > 2 and labels[-2] in secret.lower()
