"""An algorithm under a strategy, with or without retrospective correction."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Generic

from trimtab.base.adapter import Adapter, Examples, Forecast, Inputs, Learned
from trimtab.base.algorithm import Algorithm, Batch, State
from trimtab.base.config import did_you_mean
from trimtab.base.errors import ConfigError
from trimtab.base.snapshot import record
from trimtab.strategies import notes
from trimtab.strategies.correction import Correction, Tree, Verdict
from trimtab.strategies.custom import Custom, has_custom_rule
from trimtab.strategies.mechanisms import Mechanisms, apply
from trimtab.strategies.oracle import Oracle
from trimtab.strategies.sequence import MAX_LINKS, InSequence
from trimtab.strategies.single import Single
from trimtab.strategies.strategy import Strategy
from trimtab.strategies.xvselect import XVSelect


@record("strategy.state")
class StrategyState(Generic[State]):
    deployed: State
    """The algorithm's state that predicts."""
    mechanism: str | None = None
    """The mechanism that made it."""
    memory: object = None
    """What the strategy remembers."""
    tree: Tree[State] | None = None
    """The correction candidates, if there are any."""
    parent: int = 0
    """Where the deployed state's parent is, in the level above the tree's leaves."""


class StrategyAdapter(Adapter[StrategyState[Any], Any]):
    def __init__(
        self, algorithm: Algorithm[Any], strategy: str = "xvselect", correction: int = 1, folds: int = 10
    ) -> None:
        self.algorithm = algorithm
        self.min_rows = algorithm.min_rows
        self.mechanisms = Mechanisms(algorithm)
        self.strategy = _strategy(strategy, self.mechanisms, folds)
        self.correction = Correction(self.mechanisms, 1 if isinstance(self.strategy, Oracle) else correction)

    def learn(self, state: StrategyState[Any] | None, examples: Examples) -> Learned[StrategyState[Any]]:
        return self.learn_batch(state, Batch(examples.inputs.x, examples.y, examples.classes))

    def learn_batch(self, state: StrategyState[Any] | None, batch: Batch) -> Learned[StrategyState[Any]]:
        """Correct the last choice, choose a mechanism, and apply it."""
        if state is None:
            return Learned(StrategyState(self.algorithm.start(batch)), notes.first_fit(self.strategy.name, len(batch)))
        loss = float(self.mechanisms.errors(state.deployed, batch).mean())
        tree, leaf, review = Tree(state.deployed), 0, None
        if self.correction.steps and state.tree is not None:
            tree = self._grown(state.tree)
            verdict = self.correction.judge(tree, batch)
            review = self._review(state, verdict)
            tree, leaf = self.correction.commit(tree, verdict.best)
        choice = self.strategy.choose(tree.leaves[leaf], batch, state.memory)
        if self.correction.steps:
            tree, deployed = self.correction.grow(tree, batch, leaf, choice.mechanism)
            state = StrategyState(deployed, choice.mechanism, choice.memory, tree, leaf)
        else:
            (deployed,) = apply([self.mechanisms.chain(choice.mechanism)], state.deployed, batch)
            state = StrategyState(deployed, choice.mechanism, choice.memory)
        return Learned(state, notes.adaptation(self.mechanisms, self.strategy.name, len(batch), loss, review, choice))

    def best_in_hindsight(self, state: StrategyState[Any], batch: Batch) -> Any:
        """The candidate that does best on a batch whose labels are known: the Oracle's model."""
        if state.tree is None:
            return state.deployed
        tree = self._grown(state.tree)
        return tree.leaves[self.correction.judge(tree, batch).best]

    def model(self, state: StrategyState[Any]) -> Any:
        return state.deployed

    def predict(self, model: Any, inputs: Inputs) -> Forecast:
        return Forecast(self.mechanisms.predict(model, inputs.x))

    def members(self, model: Any) -> Sequence[tuple[str, float]]:
        return self.algorithm.members(model)

    def detach(self, state: StrategyState[Any]) -> tuple[StrategyState[Any], Any]:
        if state.tree is None:
            return state, None
        return replace(state, tree=replace(state.tree, levels=None)), state.tree.levels

    def attach(self, state: StrategyState[Any], candidates: Any) -> StrategyState[Any]:
        if state.tree is None:
            return state
        return replace(state, tree=self._grown(replace(state.tree, levels=candidates)))

    def restart(self, state: StrategyState[Any]) -> StrategyState[Any]:
        return replace(state, tree=None, parent=0)

    def _grown(self, tree: Tree[State]) -> Tree[State]:
        return self.correction.regrow(tree) if tree.levels is None else tree

    def _review(self, state: StrategyState[Any], verdict: Verdict) -> notes.Review:
        """Name each leaf by its latest mechanism, and compare the best one with its siblings."""
        assert state.mechanism is not None
        names = self.mechanisms.choices
        parent, best = divmod(verdict.best, len(names))
        siblings = verdict.losses.reshape(-1, len(names))[parent]
        kept = parent == state.parent and self.mechanisms.chains[best] == self.mechanisms.chain(state.mechanism)
        return notes.Review(not kept, state.mechanism, names[best], dict(zip(names, siblings.tolist(), strict=True)))


def _strategy(name: str, mechanisms: Mechanisms, folds: int) -> Strategy:
    custom = has_custom_rule(mechanisms.algorithm)
    links = [link.strip() for link in name.split("+")]
    if name == XVSelect.name:
        return XVSelect(mechanisms, folds)
    if name == Oracle.name:
        return Oracle(mechanisms)
    if name == Custom.name and custom:
        return Custom(mechanisms.algorithm)
    if name in mechanisms.named:
        return Single(name)
    unknown = next((link for link in links if link not in mechanisms.named), None)
    if unknown is None:
        if len(links) > MAX_LINKS:
            raise ConfigError(f"strategy: a sequence can have up to {MAX_LINKS} mechanisms, not {len(links)}.")
        return InSequence(links)
    valid = [XVSelect.name, *([Custom.name] if custom else []), *sorted(mechanisms.named)]
    if name == Custom.name:
        cause = "this algorithm has no custom rule."
    else:
        spelled = unknown.upper() if unknown.upper() in mechanisms.named else unknown
        cause = f"{unknown!r} is not a mechanism of this algorithm.{did_you_mean(spelled, valid)}"
    raise ConfigError(f"strategy: {cause} Use one of {', '.join(valid)}, or mechanisms joined by +.")
