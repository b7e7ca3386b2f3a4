"""A model's settings and state, without its rows, labels and histories."""

from dataclasses import replace

from trimtab.base import snapshot
from trimtab.base.snapshot import ForeignError
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.feeds.locking import lock_feed
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.lanes import Lanes, learning_settings
from trimtab_service.core.log.locking import lock_model, save
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.service import Service
from trimtab_service.core.serving import checkpoints, engines
from trimtab_service.core.serving.memory import recall
from trimtab_service.core.transfer.package import Contents, Header, packed
from trimtab_service.storage import labels
from trimtab_service.times import iso_time


def export_model(service: Service, name: str, actor: Actor) -> bytes:
    found = look_up(service, name).model
    with service.db.write() as connection:
        feed, feed_state = lock_feed(connection, found.feed_id)
        locked = lock_model(connection, found.id, service.now())
        model, lane = locked.model, Lanes.of(connection, found.id).champion
        served = engines.served(service, connection, model, model.version) if model.version else None
        if served is None or served.predictor.model is None:
            raise ConflictError("The model has not been fitted yet, so there are only its settings to copy.")
        revisions = labels.revisions_in_log(connection, model.id, lane.revised_through)
        rebuilding = lane.position < lane.replay_until or any(each.redo_from is not None for each in revisions)
        if rebuilding or model.stats.adopted_results is not None:
            raise ConflictError("The model is being rebuilt. Export it once that is done.")
        if learning_settings(served.engine.config) != learning_settings(model.settings):
            raise ConflictError("The version that is served has earlier settings. Resume or promote, or roll back.")
        memory = recall(service, locked, feed)

    saved, state = checkpoints.restore(service, served.engine, lane, lane.position)
    if saved is None:
        raise ConflictError("The model's state cannot be loaded. Export it once it has been rebuilt.")
    header = Header(
        model=name,
        version=model.version,
        exported_at=iso_time(service.now()),
        config=model.settings.model_dump(mode="json", exclude={"feed"}),
        frozen=model.frozen,
        head=model.head,
        learned=model.stats.learned,
        category_names=feed.stats.category_names,
    )
    # The worker may have put off the newest rows. Its lags must still lead up to the next one.
    state = replace(served.engine.detach(state)[0], histories=memory.histories)
    try:
        file = packed(header, Contents(served.predictor, state, memory, snapshot.loads(feed_state)))
    except ForeignError as error:
        learner = model.settings.learner or model.settings.algorithm
        raise ConflictError(
            f"The learner {learner!r} cannot be exported: {error.library} can store it only as a pickle, and an import "
            "never loads one. Use another learner, or move the whole service with a backup."
        ) from None
    with service.db.write() as connection:
        locked = lock_model(connection, found.id, service.now())
        locked.journal.audit(actor, "export", f"Exported version {header.version}.", is_change=False)
        save([locked])
    return file
