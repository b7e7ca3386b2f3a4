"""An adapter that leaves to another whatever it does not change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic, TypeVar

from trimtab.base.adapter import Adapter
from trimtab.base.arrays import Ints
from trimtab.base.snapshot import record

Inner = TypeVar("Inner")
Own = TypeVar("Own")


@record("wrapped")
class Wrapped(Generic[Inner, Own]):
    """The state or model of a wrapper that learns something itself."""

    inner: Inner
    own: Own


class Wrapper(Adapter[Any, Any]):
    has_state = False
    """Whether its states and models are `Wrapped`. Otherwise they are just those of the inner adapter."""

    def __init__(self, inner: Adapter[Any, Any]) -> None:
        self.inner = inner
        self.min_rows, self.every_label = inner.min_rows, inner.every_label

    def inside(self, state: Any) -> Any:
        return state.inner if self.has_state and state is not None else state

    def _around(self, state: Any, inner: Any) -> Any:
        return replace(state, inner=inner) if self.has_state else inner

    def model(self, state: Any) -> Any:
        return self._around(state, self.inner.model(self.inside(state)))

    def members(self, model: Any) -> Sequence[tuple[str, float]]:
        return self.inner.members(self.inside(model))

    def band_edges(self, model: Any) -> Ints | None:
        return self.inner.band_edges(self.inside(model))

    def dead_time_rows(self, model: Any) -> int:
        return self.inner.dead_time_rows(self.inside(model))

    def detach(self, state: Any) -> tuple[Any, Any]:
        inner, candidates = self.inner.detach(self.inside(state))
        return self._around(state, inner), candidates

    def attach(self, state: Any, candidates: Any) -> Any:
        return self._around(state, self.inner.attach(self.inside(state), candidates))

    def restart(self, state: Any) -> Any:
        return self._around(state, self.inner.restart(self.inside(state)))


def innermost(model: Any) -> Any:
    """The algorithm's own model."""
    return innermost(model.inner) if isinstance(model, Wrapped) else model
