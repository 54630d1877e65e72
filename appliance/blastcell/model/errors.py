"""The ways in which a request fails. Each message says what happened and what to do next."""


class BadInputError(Exception):
    """The user can correct the request: it has a missing file, a wrong option or a broken setting."""


class NotFoundError(BadInputError):
    """There is no such thing, or none that this account may see."""


class ConflictError(BadInputError):
    """The request is valid, but conflicts with the current state."""


class NotAllowedError(BadInputError):
    """This account may not do that."""


class TryLaterError(Exception):
    """A rate limit or the queue's limit was reached. The request can be repeated after `seconds`."""

    def __init__(self, code: str, message: str, seconds: int) -> None:
        super().__init__(message)
        self.code = code
        self.seconds = seconds


class ApplianceError(Exception):
    """The appliance itself failed: a guest did not start, a child died, a rule file is broken."""


class DiskFullError(ApplianceError):
    """The disk has too little free space to accept more data."""


class DamagedDatabaseError(ApplianceError):
    """The database file is corrupt. The message is safe to show to any user."""


class TooSlowError(ApplianceError):
    """A time limit was reached before the work finished."""


class StaleError(ConflictError):
    """Another user changed the record after the page that submitted this change was loaded."""
