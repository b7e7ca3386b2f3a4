"""A new model from a file. It has a feed of its own, and numbers its rows on from where the exported one stood."""

from dataclasses import replace

import numpy as np
from pydantic import TypeAdapter

from trimtab.base import snapshot
from trimtab.base.config import ModelConfig
from trimtab.base.errors import Warnings
from trimtab.base.readings import Table
from trimtab.base.snapshot import LEARNED_FORMAT
from trimtab.feed.intake import take_in
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.locking import LockedModel, announce, lock_model, save
from trimtab_service.core.log.writer import NUDGE
from trimtab_service.core.service import Service
from trimtab_service.core.serving import engines
from trimtab_service.core.serving.inheritance import inheritance_of, inherited_rows
from trimtab_service.core.serving.versions import serve
from trimtab_service.core.transfer.package import Contents, Facts, Header, contents_of, opened, unusable
from trimtab_service.core.upgrade.converting import IMPORTED_CHECKPOINT
from trimtab_service.core.upgrade.starting import start_again, start_upgrade
from trimtab_service.storage import feeds, labels, lanes, models, snapshots
from trimtab_service.storage.database import Connection, DuplicateError, StorageError, unique_names
from trimtab_service.storage.records import Checkpoint, Feed, Lane, Model, Version
from trimtab_service.storage.rows import blocks, codec, readings
from trimtab_service.storage.rows.stretch import Stretch
from trimtab_service.storage.sql import FAR
from trimtab_service.storage.states import FeedState, Memory
from trimtab_service.storage.stats import FeedStats, ModelStats, Plan


def check_readable(file: bytes) -> None:
    header, _, stored = opened(file)
    try:
        contents_of(stored)
    except Exception as error:
        raise unusable(header, error) from None


def import_model(service: Service, name: str, file: bytes, actor: Actor) -> str:
    header, config, stored = opened(file)
    taken = ConflictError(f"There is already a model called {name!r}. Choose another name.")
    try:
        with service.db.write(long=True) as connection:
            if models.by_name(connection, name) is not None:
                raise taken
            locked = _add(service, connection, name, config, header, stored)
            message = f"Imported {header.origin}."
            if locked.model.readings_wait:
                message += " It is being rebuilt from the labelled rows in the file."
            locked.journal.audit(actor, "import", message)
            save([locked])
    except DuplicateError:
        raise taken from None
    announce(service, [locked])
    return message


def _add(
    service: Service, connection: Connection, name: str, config: ModelConfig, header: Header, stored: bytes
) -> LockedModel:
    """Whatever is wrong with the contents, nothing of them stays."""
    try:
        contents = contents_of(stored)
        if "facts" in contents:
            facts = TypeAdapter(Facts).validate_json(contents["facts"].tobytes())
        else:
            facts = _facts_of_format_1(header, contents)
        locked = _add_model(connection, name, config, header, contents, facts, service.now())
        _add_log(locked, header, contents, facts)
        _add_what_it_learned(locked, contents, facts)
        if facts.model.learned_format != LEARNED_FORMAT:
            start_upgrade(locked)
        elif contents["served"] is None or contents["state"] is None:
            start_again(locked, "after its import")
        else:
            _try_a_row(locked.config, contents)
        inherited_rows(inheritance_of(connection, locked.model))
    except (StorageError, DuplicateError):
        raise
    except Exception as error:
        raise unusable(header, error) from None
    return locked


def _facts_of_format_1(header: Header, contents: Contents) -> Facts:
    """Such a file has no log. It is stored as its own release would have stored it, and then upgraded."""
    feed, rows, head = contents["feed"]["feed"], contents["memory"]["rows"], header.head
    version = Version(
        model_id=0,
        version=header.version,
        created_at=0,
        cause="import",
        status="published",
        config="",
        learned=header.learned,
        learned_through=head,
        stands_through=head,
        as_of=head,
        restores=None,
        kept=True,
        restorable=True,
        rolled_back=[],
        snapshot=None,
    )
    return Facts(
        feed=FeedStats(timestamped=feed["timestamped"], rows=rows, tags=list(feed["tags"]), spacing=feed["spacing"]),
        model=ModelStats(timestamped=feed["timestamped"], rows=rows, remembered=rows, learned_format=2),
        plan=Plan(),
        lane=Lane(id=0, model_id=0, name=None, settings=None, position=head, replay_until=head, revised_through=head),
        checkpoint=IMPORTED_CHECKPOINT,
        version=version,
        labels=[],
        revisions=[],
        holds=[],
    )


def _add_model(
    connection: Connection, name: str, config: ModelConfig, header: Header, contents: Contents, facts: Facts, now: int
) -> LockedModel:
    state: FeedState = snapshot.revive(contents["feed"])
    rows = facts.model.rows
    if not (
        type(rows) is int and 0 <= contents["memory"]["rows"] <= rows == state.feed.rows == facts.feed.rows < 2**48
    ):
        raise ValueError("Its rows do not add up")
    # The earlier rows are there to be learned from. Their predictions were not this model's, so none is listed.
    feed_stats = replace(facts.feed, first_row=rows, open_from=rows, open_since=None, rows_at=None, lab_results=0)
    feed_stats.uploads = []
    feed_stats.sources, feed_stats.loading, feed_stats.category_names = {}, None, header.category_names
    feed_stats.forgotten_through = facts.model.forgotten_through
    stats = replace(facts.model, first_row=rows, open_from=rows, open_since=None, first_record=0, last_change=0)
    stats.warnings, stats.shelves, stats.restores, stats.rebuild, stats.adopted_results = {}, {}, [], None, None
    feed = Feed(id=0, name=None, created_at=now, config=None, stats=feed_stats)
    model = Model(
        id=0,
        name=name,
        feed_id=feeds.add(connection, feed, snapshot.dumps(state)),
        created_at=now,
        head=header.head,
        records=0,
        version=0,
        last_version=0,
        frozen=header.frozen,
        due_at=FAR,
        pulse=stats,
        plan=facts.plan,
        config=config.model_dump_json(),
    )
    with unique_names():
        return lock_model(connection, models.add(connection, model), now)


def _add_log(locked: LockedModel, header: Header, contents: Contents, facts: Facts) -> None:
    connection, model = locked.connection, locked.model
    for data in contents.get("readings", ()):
        readings.add_sealed(
            connection, model.feed_id, [readings.Piece(**item) for item in codec.decode(data.tobytes())]
        )
    feed = feeds.by_id(connection, model.feed_id)
    assert feed is not None
    for data in contents.get("segments", ()):
        stretches = [Stretch.from_item(item) for item in codec.decode(data.tobytes())]
        # This fails if the readings for them are not there.
        blocks.rows_of(connection, feed, stretches)
        blocks.add_sealed(
            connection, model.id, [replace(s, version=int(s.version == header.version)) for s in stretches]
        )
    labels.save(connection, [replace(label, model_id=model.id) for label in facts.labels])
    for revision in (each for each in facts.revisions if each.lane_id is None):
        labels.add_revision(connection, replace(revision, model_id=model.id))
    if "inheritance" in contents:
        models.save_inheritance(connection, model.id, contents["inheritance"].tobytes())
    contents["memory"]["version"] = 1
    models.save_memory(connection, model.id, snapshot.dumps(contents["memory"]))
    # The worker then scores the labels that came along.
    locked.log.revise(NUDGE)


def _add_what_it_learned(locked: LockedModel, contents: Contents, facts: Facts) -> None:
    connection, model = locked.connection, locked.model
    lane = replace(facts.lane, model_id=model.id, name=None, settings=None, saves=facts.checkpoint, reigns=[[0, None]])
    lane.id = lanes.add(connection, lane)
    lanes.save_holds(connection, [replace(hold, lane_id=lane.id) for hold in facts.holds])
    if contents["state"] is not None:
        checkpoint = Checkpoint(
            lane_id=lane.id,
            number=facts.checkpoint,
            position=lane.position,
            effort=model.stats.rows,
            created_at=locked.now,
            snapshot=snapshots.store(connection, model.id, contents["state"]),
            candidates=None,
        )
        lanes.add_checkpoint(connection, checkpoint)
    version = replace(facts.version, model_id=model.id, version=1, created_at=locked.now, cause="import", kept=True)
    version.config, version.restores, version.restorable = model.config, None, True
    version.snapshot = None if contents["served"] is None else snapshots.store(connection, model.id, contents["served"])
    unaccepted = model.stats.unaccepted
    serve(locked, version, model.stats.dead_time_rows)
    model.stats.unaccepted = unaccepted


def _try_a_row(config: ModelConfig, contents: Contents) -> None:
    """Both the served version and the state must be able to predict one."""
    engine = engines.engine_for(config, ())
    served, state = (snapshot.loads(snapshot.dumps(plain)) for plain in (contents["served"], contents["state"]))
    memory: Memory = snapshot.loads(snapshot.dumps(contents["memory"]))
    feed, state = snapshot.revive(contents["feed"]).feed, engine.attach(state, None)
    if not served.tags == state.predictor.tags == engine.tags:
        raise ValueError("Its tags are not those of its settings")
    times = np.array([(feed.newest_time or 0) + 1]) if feed.timestamped else None
    table = Table(feed.tags, np.ones((1, len(feed.tags))), times)
    rows = take_in(memory.intake, table, memory.rows, engine.config, Warnings())[1]
    rows = replace(rows, status=np.zeros_like(rows.status))
    engine.predict(served, memory.histories, rows)
    engine.observe(state, rows)
