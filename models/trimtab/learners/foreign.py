"""Other libraries' objects learn in place, so a state hands out only copies of them."""

import pickle
from typing import Any

from trimtab.base.errors import ConfigError
from trimtab.base.snapshot import Foreign


def thawed(held: Foreign) -> Any:
    """A copy that may be changed. A round trip through pickle is twice as fast as `copy.deepcopy`."""
    return pickle.loads(pickle.dumps(held.value, pickle.HIGHEST_PROTOCOL))


def template(estimator: Any, library: str) -> Foreign:
    """An untrained estimator for experts to be copied from."""
    held = Foreign(estimator, library)
    try:
        thawed(held)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise ConfigError(
            f"learner: the estimator cannot be pickled ({error}). Define its functions and classes at module level."
        ) from error
    return held
