"""A unit's feeds and models as one document: making the service match it, and writing it from the service."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue
from typing_extensions import TypedDict

from trimtab.base.config import NAME_PATTERN, ModelConfig, ReadingConfig, Section
from trimtab.base.config.changes import layered, spelled
from trimtab.base.errors import InputError, TrimtabError
from trimtab.engine.assembly import resolve
from trimtab_service.core.admin.feeds import put_feed
from trimtab_service.core.admin.keys import Caller
from trimtab_service.core.errors import ConflictError, NotFoundError
from trimtab_service.core.feeds.config import FeedConfig, parse_feed_config, reading_by
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.lookup import find_feed
from trimtab_service.core.models.configure import put_model
from trimtab_service.core.service import Service
from trimtab_service.core.shapes import documented
from trimtab_service.core.shapes.plans import SettingChange, ShownPlan
from trimtab_service.storage import feeds, models

_ByName = Annotated[dict[Annotated[str, Field(pattern=NAME_PATTERN)], dict[str, JsonValue]], Field(max_length=1000)]
_MOST_REFUSALS = 10


class Unit(Section):
    """Feeds and models by their names, each with the settings that its PUT takes."""

    feeds: _ByName = Field(default={})
    defaults: dict[str, JsonValue] = Field(default={})
    """Settings for every model. A model's own take their place, key by key."""
    models: _ByName = Field(default={})


@documented
class Step(ShownPlan):
    kind: Literal["feed", "model"]
    name: str
    action: Literal["create", "change", "none"]


@documented
class Applied(TypedDict):
    steps: list[Step]
    """One for each feed and model in the document."""
    other_feeds: list[str]
    other_models: list[str]
    """Those that the service has besides. They are left as they are."""


def apply(service: Service, unit: Unit, caller: Caller, actor: Actor) -> Applied:
    """All of it, or nothing. A refusal names every feed and model that is at fault."""
    steps: list[Step] = []
    refusals: list[tuple[str, TrimtabError]] = []

    def attempt(
        kind: Literal["feed", "model"], name: str, given: Mapping[str, JsonValue], put: Callable[[], ChangePlan]
    ) -> None:
        try:
            steps.append(_step(kind, name, given, put()))
        except (InputError, ConflictError, NotFoundError) as error:
            refusals.append((f"{kind}s.{name}", error))

    with service.as_one() as whole:
        # In the order of their names, so that two of these at once lock in the same order.
        for name, given in sorted(unit.feeds.items()):
            caller.require("admin", feed=name)
            attempt("feed", name, given, partial(put_feed, whole, name, given, actor))
        at_fault = [where.removeprefix("feeds.") for where, _ in refusals]
        for name, own in sorted(unit.models.items()):
            _require_key_for(whole, caller, name, given := layered(unit.defaults, own))
            if given.get("feed") not in at_fault:
                attempt("model", name, given, partial(put_model, whole, name, given, actor))
        if refusals:
            said = [f"In {where}: {error}" for where, error in refusals[:_MOST_REFUSALS]]
            raise type(refusals[0][1])("\n".join(["Nothing was changed.", *said]))
        with whole.db.read() as connection:
            feed_names = [feed.name or "" for feed in feeds.shared(connection)]
            model_names = sorted(view.model.name for view in models.every(connection))
    return Applied(
        steps=steps,
        other_feeds=[name for name in feed_names if caller.sees_feed(name) and name not in unit.feeds],
        other_models=[name for name in model_names if caller.sees(name) and name not in unit.models],
    )


def _require_key_for(service: Service, caller: Caller, name: str, given: Mapping[str, JsonValue]) -> None:
    """A key for a feed may make and change the models on that feed."""
    with service.db.read() as connection:
        view = models.by_name(connection, name)
    feed = given.get("feed") if view is None else view.feed.name
    if feed is None or (view is not None and caller.sees(name)):
        caller.require("admin", model=name)
    else:
        caller.require("admin", feed=str(feed))


def _step(kind: Literal["feed", "model"], name: str, given: Mapping[str, JsonValue], plan: ChangePlan) -> Step:
    if plan.is_new:
        settings: list[SettingChange] = [
            {"key": key, "from": None, "to": value, "text": f"{key}: {spelled(key, value)}"}
            for key, value in _dotted(given).items()
        ]
        return Step(kind=kind, name=name, action="create", settings=settings, effects=plan.shown["effects"])
    if not plan.changes:
        return Step(kind=kind, name=name, action="none", settings=[], effects=[])
    return Step(kind=kind, name=name, action="change", **plan.shown)


def _dotted(settings: Mapping[str, JsonValue], prefix: str = "") -> dict[str, JsonValue]:
    found: dict[str, JsonValue] = {}
    for key, value in settings.items():
        found |= _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return found


def describe_unit(service: Service, caller: Caller, feed: str | None) -> dict[str, Any]:
    """What the key may see, or one feed with its models. Settings that are at their defaults are left out."""
    with service.db.read() as connection:
        chosen = feeds.shared(connection) if feed is None else [find_feed(connection, feed)]
        views = [view for view in models.every(connection) if feed in (None, view.feed.name)]
    return {
        "feeds": {
            each.name: _beyond(FeedConfig(), parse_feed_config(each.config))
            for each in chosen
            if caller.sees_feed(each.name or "")
        },
        "models": {
            view.model.name: _model_settings(view.model.settings)
            for view in sorted(views, key=lambda view: view.model.name)
            if caller.sees(view.model.name)
        },
    }


def _model_settings(config: ModelConfig) -> dict[str, JsonValue]:
    # Some defaults are the algorithm's own.
    usual = resolve({"task": config.task, "algorithm": config.algorithm})
    named: dict[str, JsonValue] = {"task": config.task} | (
        {} if config.algorithm == "auto" else {"algorithm": config.algorithm}
    )
    return named | _beyond(usual, config if config.feed is None else reading_by(config, ReadingConfig()))


def _beyond(usual: Section, settings: Section) -> dict[str, JsonValue]:
    def walk(under: JsonValue, over: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
        known = under if isinstance(under, dict) else {}
        differing = {key: value for key, value in over.items() if value != known.get(key)}
        return {key: plain(known.get(key), value) for key, value in differing.items()}

    def plain(under: JsonValue, value: JsonValue) -> JsonValue:
        if isinstance(value, list):
            return [plain(None, item) for item in value]
        return walk(under, value) if isinstance(value, dict) else value

    return walk(usual.model_dump(mode="json"), settings.model_dump(mode="json"))
