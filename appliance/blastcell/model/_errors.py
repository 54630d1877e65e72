"""The two ways in which a request fails. Each message says what happened and what to do next."""


class BadInputError(Exception):
    """The user can put it right: a missing file, a wrong option, a broken setting."""


class ApplianceError(Exception):
    """The appliance itself failed: a guest did not start, a child died, a rule file is broken."""
