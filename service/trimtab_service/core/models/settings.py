"""What follows from a change of a model's settings."""

from trimtab.base.config import ModelConfig, micros
from trimtab.base.config.changes import Changes, differences
from trimtab_service.core.labels.judging_again import judge_again
from trimtab_service.core.labels.time_zone import ZoneChange
from trimtab_service.core.log.effects import relearning
from trimtab_service.core.log.journal import Actor, ChangePlan
from trimtab_service.core.log.lanes import LEARNING_KEYS, Lanes, learning_settings
from trimtab_service.core.log.locking import LockedModel
from trimtab_service.core.log.writer import RECONFIGURED
from trimtab_service.core.models.releasing import stop_holding_back
from trimtab_service.core.service import Service
from trimtab_service.core.serving.memory import store_memory
from trimtab_service.storage import feeds


def replace_settings(service: Service, locked: LockedModel, config: ModelConfig) -> Changes:
    """Only that: the caller sees to what must be learned again."""
    if changes := differences(locked.config, config):
        store_memory(service, locked)
        old_zone = locked.config.input.timezone
        locked.set_config(config)
        if "input.timezone" in changes and (feed := feeds.by_id(locked.connection, locked.model.feed_id)):
            ZoneChange(feed, old_zone, config.input.timezone).move_labels(locked)
        _match_again_if_needed(locked, changes)
    return changes


def reconfigure(service: Service, locked: LockedModel, config: ModelConfig, actor: Actor) -> ChangePlan:
    old = locked.config
    if not (changes := replace_settings(service, locked, config)):
        return ChangePlan.nothing("These are the model's settings already.")
    if (old.labels.max_wait, old.input.categories) != (config.labels.max_wait, config.input.categories):
        locked.log.revise(RECONFIGURED, 0)
    elif learning_settings(old) != learning_settings(config):
        locked.log.revise(RECONFIGURED, 0, Lanes.of(locked.connection, locked.model.id).champion.id)
    effects = _of_approval(service, locked) if old.approval != config.approval else []
    effects += relearning(locked)
    effects += [_at_once(changes), shorter_retention(old.retention.days, config.retention.days)]
    return locked.journal.enact(actor, "configure", ChangePlan(f"Changed {', '.join(changes)}.", effects, changes))


def shorter_retention(old: int, new: int) -> str:
    return f"Readings and predictions that came over {new:,} days ago are removed for good." if new < old else ""


def _of_approval(service: Service, locked: LockedModel) -> list[str]:
    served = stop_holding_back(service, locked)
    if locked.config.approval == "gains":
        return ["From now on the bias follows the lab, and new gains and settings wait for approval."]
    if locked.config.approval:
        return ["From now on new versions wait for approval."]
    return [
        "From now on new versions are served without approval" + ", once you resume" * locked.model.frozen + ".",
        served,
    ]


def _at_once(changes: Changes) -> str:
    """Those that no version has learned under, so that neither a freeze nor approval holds them back."""
    others = {*LEARNING_KEYS, "approval", "retention"}
    keys = [key for key in changes if key.split(".")[0] not in others and key != "input.categories"]
    return (
        f"The new {', '.join(keys)} {'holds' if len(keys) == 1 else 'hold'} at once for what comes next."
        if keys
        else ""
    )


def _match_again_if_needed(locked: LockedModel, changes: Changes) -> None:
    def moved(key: str) -> bool:
        return key in changes and micros(str(changes[key]["from"])) != micros(str(changes[key]["to"]))

    of_the_lab = (f"labels.{key}" for key in ("accept", "sample_time", "analysis", "sample_point"))
    what_is_fit = {"transform", "target", "units", f"input.ranges.{locked.config.target}", *of_the_lab}
    if moved("labels.dead_time") or moved("labels.window") or not what_is_fit.isdisjoint(changes):
        judge_again(locked)
