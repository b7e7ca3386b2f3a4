"""Freezing, and approval: holding back what a model learns, and letting it through."""

from contextlib import suppress
from dataclasses import replace

from trimtab.base.config.changes import differences
from trimtab.base.errors import SnapshotError
from trimtab_service.core.errors import ConflictError, ExpiredError, NotFoundError
from trimtab_service.core.log.effects import waiting
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.locking import LockedModel, controlled
from trimtab_service.core.log.moves import in_words
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.core.serving.versions import serve, served_settings, settings_of
from trimtab_service.core.shapes.plans import listed
from trimtab_service.storage import labels, lanes, versions
from trimtab_service.storage.records import Version
from trimtab_service.storage.versions import PROPOSED


def freeze(service: Service, name: str, actor: Actor) -> ChangePlan:
    with controlled(service, name, actor) as locked:
        model = locked.model
        # A second person's reason matters to whoever thinks of resuming.
        done = f"{'Kept frozen' if model.frozen else 'Frozen'} at version {model.version}."
        model.frozen = True
        versions.keep(locked.connection, model.id, model.version)
        serving = f"Version {model.version} goes on predicting" if model.version else "The model gives no values"
        effects = [
            f"{serving}, and no new version is served until you resume.",
            "Readings and labels are still stored.",
        ]
        return locked.journal.enact(actor, "freeze", ChangePlan(done, effects), version=model.version)


def resume(service: Service, name: str, actor: Actor) -> ChangePlan:
    with controlled(service, name, actor) as locked:
        model, version = locked.model, locked.model.version
        if not model.frozen:
            return ChangePlan.nothing("The model is not frozen.")
        model.frozen, waited = False, differences(served_settings(locked.connection, model), locked.config)
        effects = [stop_holding_back(service, locked)]
        if waiting(model):
            effects.append(
                f"Version {version} goes on serving. What the model learned while frozen waits for approval."
            )
        else:
            effects.append("New versions are served again, starting with what the model learned while frozen.")
            if waited:
                effects.append(f"So are the settings that waited: {'; '.join(x['text'] for x in listed(waited))}.")
        return locked.journal.enact(
            actor, "resume", ChangePlan(f"Resumed from version {version}.", effects), version=version
        )


def promote(service: Service, name: str, version: int | None, actor: Actor) -> ChangePlan:
    """Serve a version that waits for approval: by default the newest."""
    with controlled(service, name, actor) as locked:
        model = locked.model
        if model.last_version == model.version:
            raise ConflictError("No version waits for approval.")
        target, dead_time = loadable(service, locked, model.last_version if version is None else version)
        if target.status != PROPOSED or target.version < model.version:
            raise ConflictError(
                f"Version {target.version} does not wait for approval; version {model.last_version} does."
            )
        settings = settings_of(target, locked.config)
        effects = [f"Version {target.version} is served from the next row on, in place of version {model.version}."]
        if later := differences(settings, locked.config):
            effects.append(f"It was made before the change of {', '.join(later)}, which still waits.")
        changes = differences(served_settings(locked.connection, model), settings)
        serve(locked, replace(target, kept=True), dead_time)
        plan = ChangePlan(f"Approved version {target.version}.", effects, changes)
        return locked.journal.enact(actor, "promote", plan, version=target.version)


def accept(service: Service, name: str, actor: Actor) -> ChangePlan:
    """Accept the answers of a version that a rebuild has moved. It stays frozen or gated."""
    with controlled(service, name, actor) as locked:
        model = locked.model
        if not model.stats.unaccepted:
            raise ConflictError("No rebuilt version waits to be accepted.")
        model.stats.unaccepted = False
        locked.log.revise(NUDGE)
        message = f"Accepted version {model.version} as rebuilt. {in_words(model.stats.moved, model.regression)}"
        plan = ChangePlan(message, ["Its predictions can be `ok` again from the next row on."])
        return locked.journal.enact(actor, "accept", plan, version=model.version)


def stop_holding_back(service: Service, locked: LockedModel) -> str:
    """After a freeze or approval has been switched. Returns a sentence if a version that waited is now served."""
    model = locked.model
    locked.log.revise(NUDGE)
    if model.held_back:
        return ""
    model.stats.unaccepted = False
    forget_served_versions(locked)
    if model.last_version > model.version:
        # One that is past retention is replaced by the next that the worker makes.
        with suppress(ExpiredError):
            serve(locked, *loadable(service, locked, model.last_version))
            return f"Version {model.version}, which waited for approval, is served from the next row on."
    return ""


def forget_served_versions(locked: LockedModel) -> None:
    """From here on a former champion, if promoted again, serves what it has learned by then."""
    for lane in Lanes.of(locked.connection, locked.model.id).challengers.values():
        if lane.served_version is not None:
            lanes.save(locked.connection, replace(lane, served_version=None))


def loadable(service: Service, locked: LockedModel, version: int) -> tuple[Version, int]:
    """A version that could be served, and its dead time. One that does not load is rebuilt when it is served."""
    model = locked.model
    found = versions.find(locked.connection, model.id, version)
    if found is None and not 1 <= version <= model.last_version:
        raise NotFoundError(
            f"There is no version {version}. GET /versions lists them; the newest is {model.last_version}."
        )
    if found is None or not found.restorable:
        raise ExpiredError(f"Version {version} is past retention. GET /versions shows which are `restorable`.")
    try:
        return found, engines.load_version(service, locked.connection, model, version)[0].dead_time_rows
    except SnapshotError as error:
        kept = labels.in_log(locked.connection, model.id, model.stats.archived_through, found.learned_through, limit=1)
        if not kept and model.stats.inherits_through is None:
            raise ExpiredError(
                f"Version {version} would have to be rebuilt, and its labels are past retention."
            ) from error
        return replace(found, snapshot=None), model.stats.dead_time_rows
