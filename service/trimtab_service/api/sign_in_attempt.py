"""One attempt to sign in."""

import secrets
from typing import NamedTuple


class Attempt(NamedTuple):
    """What a browser must bring back from the provider, to show that it began this sign-in itself."""

    state: str
    nonce: str
    verifier: str

    @classmethod
    def new(cls) -> "Attempt":
        return cls(*(secrets.token_urlsafe(48) for _ in cls._fields))
