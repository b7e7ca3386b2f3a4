"""A regressor under a strategy learns only the labels that pass the rule for suspect ones."""

from dataclasses import replace
from typing import Any

from trimtab.algorithms.wrappers.wrapper import Wrapper
from trimtab.base.adapter import Examples, Forecast, Inputs, Learned, Note
from trimtab.labels.suspects import Screened, screen


class HoldSuspects(Wrapper):
    """Its states are `Screened`, and its models just those of the inner adapter."""

    def learn(self, state: Screened[Any] | None, examples: Examples) -> Learned[Screened[Any]]:
        note: Note = {
            "kind": "adaptation",
            "strategy": "hold",
            "mechanism": None,
            "losses": {},
            "correction": None,
            "loss": None,
            "message": "Learned nothing.",
        }

        def teach(learner: Any, accepted: Examples) -> Any:
            learned = self.inner.learn(learner, accepted)
            note.update(learned.note)
            return learned.state

        outcome = screen(state, [examples], teach, self._forecast)
        note["message"] += outcome.remark
        return Learned(state=outcome.state, note=note, held=outcome.held, released=outcome.released)

    def predict(self, model: Any, inputs: Inputs) -> Forecast:
        return self.inner.predict(model, inputs)

    def model(self, state: Screened[Any]) -> Any:
        return self.inner.model(state.learner)

    def detach(self, state: Screened[Any]) -> tuple[Screened[Any], Any]:
        learner, candidates = self.inner.detach(state.learner)
        return replace(state, learner=learner), candidates

    def attach(self, state: Screened[Any], candidates: Any) -> Screened[Any]:
        return replace(state, learner=self.inner.attach(state.learner, candidates))

    def restart(self, state: Screened[Any]) -> Screened[Any]:
        return replace(state, learner=self.inner.restart(state.learner))

    def _forecast(self, learner: Any, inputs: Inputs) -> Forecast:
        return self.inner.predict(self.inner.model(learner), inputs)
