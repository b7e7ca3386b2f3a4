"""Refusals that are about the service's state, not about the data sent."""

from trimtab.base.errors import TrimtabError


class NotFoundError(TrimtabError):
    pass


class ConflictError(TrimtabError):
    pass


class OutdatedError(ConflictError):
    """What the work started from has changed meanwhile. Nothing was stored, and it can be done again."""


class MissedDeliveryError(TrimtabError):
    """The sender counts on a delivery that is not here."""


class ExpiredError(TrimtabError):
    """What was asked for is past retention."""


class UnavailableError(TrimtabError):
    """Nothing was stored, and the same request will work later."""


class OverloadedError(UnavailableError):
    pass


class UnauthenticatedError(TrimtabError):
    pass


class ForbiddenError(TrimtabError):
    pass
