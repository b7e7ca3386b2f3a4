"""A model's histories: what it did, and the audit trail of what people did to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trimtab.base.adapter import Note
from trimtab.base.config.changes import Changes
from trimtab.base.readings import Label
from trimtab_service.core.shapes.plans import ShownPlan, listed
from trimtab_service.storage.records import Entry, Model
from trimtab_service.times import iso_time


@dataclass(frozen=True)
class Expectation:
    """What a person saw when they decided. A change is refused if the model is otherwise by now."""

    last_change: int | None = None
    version: int | None = None
    outcome: str | None = None
    value: Label | None = None
    """These two are of the label that is being released or discarded."""


@dataclass(frozen=True)
class Actor:
    """Who makes a change, and why."""

    name: str
    reason: str
    expects: Expectation = Expectation()


@dataclass(frozen=True)
class ChangePlan:
    """What a change does. The change itself says so, and a dry run is the same change rolled back."""

    done: str
    effects: Sequence[str] = ()
    """In the present tense, so that they read as well before the change as after it. An empty one says nothing."""
    changes: Changes = field(default_factory=dict)
    is_new: bool = False
    """Whether it creates a model or a feed."""

    @classmethod
    def nothing(cls, why: str) -> "ChangePlan":
        return cls("Nothing changed.", [why])

    @property
    def message(self) -> str:
        return " ".join(filter(None, (self.done, *self.effects)))

    @property
    def shown(self) -> ShownPlan:
        return ShownPlan(settings=listed(self.changes), effects=list(filter(None, self.effects)))


class Journal:
    def __init__(self, model: Model, now: int) -> None:
        self._model, self._now = model, now
        self.unsaved: list[Entry] = []

    def record(self, stream: str, data: Note, place: int | None = None) -> int:
        """Returns the entry's id."""
        model = self._model
        model.records += 1
        self.unsaved.append(
            Entry(
                model_id=model.id,
                seq=model.records,
                stream=stream,
                kind=data["kind"],
                place=(model.stats.last_place or 0) if place is None else place,
                created_at=self._now,
                data=data,
            )
        )
        return model.records

    def audit(
        self,
        actor: Actor,
        action: str,
        message: str,
        *,
        is_change: bool = True,
        place: int | None = None,
        **details: object,
    ) -> str:
        """Returns the message. What `is_change` makes the expectations of others out of date."""
        who = {"who": actor.name, "when": iso_time(self._now), "reason": actor.reason}
        entry = self.record("audit", {"kind": "audit", "action": action, **who, "message": message, **details}, place)
        if is_change:
            self._model.stats.last_change = entry
        return message

    def enact(self, actor: Actor, action: str, plan: ChangePlan, **details: Any) -> ChangePlan:
        """Audit a change in the words of its plan."""
        if plan.changes:
            details["changes"] = plan.changes
        self.audit(actor, action, plan.message, **details)
        return plan
