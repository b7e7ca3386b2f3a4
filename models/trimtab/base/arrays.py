"""Array types, and the one way that loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile on first use and cache on disk. Each new argument layout compiles again, so pass C-ordered arrays."""
    return _compiled(function, fastmath=False)


def compiled_sums(function: _Function) -> _Function:
    """Likewise, but the compiler may choose the order of a sum. It is still the same order in every call."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz"})


def _compiled(function: _Function, fastmath: set[str] | bool) -> _Function:
    import numba

    from trimtab.base.compiled_cache import Cache

    dispatcher = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True)(function)
    dispatcher._cache = Cache(function)
    return cast(_Function, dispatcher)
