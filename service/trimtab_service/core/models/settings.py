"""What follows from a change of a model's settings."""

from trimtab.base.config import ModelConfig, micros
from trimtab.base.config.changes import Changes, differences
from trimtab_service.core.labels.judging_again import judge_again
from trimtab_service.core.labels.time_zone import ZoneChange
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.lanes import Lanes, learning_settings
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


def reconfigure(service: Service, locked: LockedModel, config: ModelConfig, actor: Actor) -> None:
    old = locked.config
    if not (changes := replace_settings(service, locked, config)):
        return
    if (old.labels.max_wait, old.input.categories) != (config.labels.max_wait, config.input.categories):
        locked.log.revise(RECONFIGURED, 0)
    elif learning_settings(old) != learning_settings(config):
        locked.log.revise(RECONFIGURED, 0, Lanes.of(locked.connection, locked.model.id).champion.id)
    served = stop_holding_back(service, locked) if old.approval != config.approval else ""
    locked.journal.audit(actor, "configure", f"Changed {', '.join(changes)}.{served}", changes=changes)


def _match_again_if_needed(locked: LockedModel, changes: Changes) -> None:
    def moved(key: str) -> bool:
        return key in changes and micros(str(changes[key]["from"])) != micros(str(changes[key]["to"]))

    of_the_lab = (f"labels.{key}" for key in ("accept", "sample_time", "analysis", "sample_point"))
    what_is_fit = {"transform", "target", "units", f"input.ranges.{locked.config.target}", *of_the_lab}
    if moved("labels.dead_time") or moved("labels.window") or not what_is_fit.isdisjoint(changes):
        judge_again(locked)
