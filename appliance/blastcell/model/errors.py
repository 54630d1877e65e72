"""The ways in which a request fails. Each message says what happened and what to do next."""


class BadInputError(Exception):
    """The user can put it right: a missing file, a wrong option, a broken setting."""


class NotFoundError(BadInputError):
    """There is no such thing, or none that this account may see."""


class ConflictError(BadInputError):
    """The request is sound, but not in the state that things are in."""


class NotAllowedError(BadInputError):
    """This account may not do that."""


class TryLaterError(Exception):
    """A limit on rate or on the queue was reached. The same request will do after `seconds`."""

    def __init__(self, code: str, message: str, seconds: int) -> None:
        super().__init__(message)
        self.code = code
        self.seconds = seconds


class ApplianceError(Exception):
    """The appliance itself failed: a guest did not start, a child died, a rule file is broken."""


class DiskFullError(ApplianceError):
    """There is too little room to take anything more."""


class DamagedDatabaseError(ApplianceError):
    """The database's file is not as SQLite wrote it. The message may be shown to anyone."""


class TooSlowError(ApplianceError):
    """A time limit passed. With more time, it may have worked."""


class StaleError(ConflictError):
    """Someone else has changed a thing since the page that asks to change it was drawn."""
