"""What each role may do."""

from collections.abc import Iterable
from typing import Literal, get_args

Role = Literal["read", "send", "operate", "write", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
GRANTS: dict[Role, frozenset[Role]] = {
    "read": frozenset({"read"}),
    "send": frozenset({"read", "send"}),
    "operate": frozenset({"read", "operate"}),
    "write": frozenset({"read", "send", "operate", "write"}),
    "admin": frozenset(ROLES),
}


def combined(roles: Iterable[Role]) -> Role:
    """The furthest-reaching of them. It never grants what none of them does."""
    return max(roles, key=ROLES.index)
