"""A new model from a file. It has a feed of its own, and numbers its rows on from where the exported one stood."""

from dataclasses import replace

import numpy as np

from trimtab.base import snapshot
from trimtab.base.errors import ConfigError, Warnings
from trimtab.base.readings import Table
from trimtab.engine.assembly import resolve
from trimtab.engine.engine import Engine, EngineState
from trimtab.feed.intake import take_in
from trimtab_service.core.advance.publishing import summary_of
from trimtab_service.core.errors import ConflictError
from trimtab_service.core.log.journal import Actor
from trimtab_service.core.log.locking import LockedModel, announce, lock_model, save
from trimtab_service.core.service import Service
from trimtab_service.core.serving import checkpoints, engines
from trimtab_service.core.serving.versions import serve, version_of
from trimtab_service.core.transfer.package import Contents, Header, contents_of, header_of, unusable
from trimtab_service.storage import feeds, lanes, models, snapshots
from trimtab_service.storage.database import Connection, DuplicateError, unique_names
from trimtab_service.storage.records import Checkpoint, Feed, Lane, Model, Work
from trimtab_service.storage.sql import FAR
from trimtab_service.storage.stats import FeedStats, ModelStats, Plan


def check_readable(file: bytes) -> None:
    _opened(file)


def _opened(file: bytes) -> tuple[Header, Engine, Contents]:
    header, stored = header_of(file)
    try:
        engine = engines.engine_for(resolve({**header.config, "feed": None}), ())
    except ConfigError as error:
        raise unusable(header, error) from None
    return header, engine, contents_of(header, stored)


def import_model(service: Service, name: str, file: bytes, actor: Actor) -> str:
    header, engine, contents = _opened(file)
    state = _tried(engine, header, contents)
    taken = ConflictError(f"There is already a model called {name!r}. Choose another name.")
    try:
        with unique_names(), service.db.write(long=True) as connection:
            if models.by_name(connection, name) is not None:
                raise taken
            locked = _add_model(connection, name, engine, header, contents, service.now())
            _add_what_it_learned(service, locked, engine, header, contents, state)
            message = f"Imported version {header.version} of {header.model!r}, as exported at {header.exported_at}."
            locked.journal.audit(actor, "import", message)
            save([locked])
    except DuplicateError:
        raise taken from None
    announce(service, [locked])
    return message


def _tried(engine: Engine, header: Header, contents: Contents) -> EngineState:
    """The state, once both it and the served version have predicted a row."""
    try:
        feed, memory, state = contents.feed.feed, contents.memory, engine.attach(contents.state, None)
        if not (type(memory.rows) is int and 0 <= memory.rows == feed.rows < 2**48):
            raise ValueError("Its rows do not add up")
        if not contents.served.tags == state.predictor.tags == engine.tags:
            raise ValueError("Its tags are not those of its settings")
        times = np.array([(feed.newest_time or 0) + 1]) if feed.timestamped else None
        table = Table(feed.tags, np.ones((1, len(feed.tags))), times)
        rows = take_in(memory.intake, table, memory.rows, engine.config, Warnings())[1]
        rows = replace(rows, status=np.zeros_like(rows.status))
        engine.predict(contents.served, memory.histories, rows)
        engine.observe(state, rows)
    except Exception as error:
        raise unusable(header, error) from None
    return state


def _add_model(
    connection: Connection, name: str, engine: Engine, header: Header, contents: Contents, now: int
) -> LockedModel:
    known, rows = contents.feed.feed, contents.memory.rows
    stats = FeedStats(timestamped=known.timestamped, rows=rows, first_row=rows, open_from=rows)
    stats.tags, stats.spacing, stats.category_names = list(known.tags), known.spacing, header.category_names
    feed = Feed(id=0, name=None, created_at=now, config=None, stats=stats)
    model = Model(
        id=0,
        name=name,
        feed_id=feeds.add(connection, feed, snapshot.dumps(contents.feed)),
        created_at=now,
        head=header.head,
        records=0,
        version=0,
        last_version=0,
        frozen=header.frozen,
        due_at=FAR,
        pulse=ModelStats(
            timestamped=known.timestamped, rows=rows, first_row=rows, open_from=rows, remembered=rows, imported=True
        ),
        plan=Plan(),
        config=engine.config.model_dump_json(),
    )
    model_id = models.add(connection, model)
    done = Work(epoch=0, examined=header.head, summarised=header.head, failure=None, summary={})
    models.save_work(connection, model_id, done, now)
    models.save_memory(connection, model_id, snapshot.dumps(replace(contents.memory, version=1)))
    return lock_model(connection, model_id, now)


def _add_what_it_learned(
    service: Service, locked: LockedModel, engine: Engine, header: Header, contents: Contents, state: EngineState
) -> None:
    """A retest or an exclusion replays the log from this checkpoint, because no part of the log lies before it."""
    connection, model_id, head = locked.connection, locked.model.id, header.head
    lane = Lane(
        id=0,
        model_id=model_id,
        name=None,
        settings=None,
        position=head,
        replay_until=head,
        revised_through=head,
        summary=summary_of(engine, state, held=0),
        reigns=[[0, None]],
    )
    lane.id = lanes.add(connection, lane)
    saved = checkpoints.save(service, engine, lane, state, None, ())
    manifest, parts = snapshots.prepare(contents.served, ())
    snapshots.save(connection, model_id, saved.parts | parts)
    checkpoint = Checkpoint(
        lane_id=lane.id,
        number=0,
        position=head,
        effort=saved.effort,
        created_at=locked.now,
        snapshot=saved.manifest,
        candidates=saved.candidates,
    )
    lanes.add_checkpoint(connection, checkpoint)
    version = replace(version_of(locked, lane, manifest, "import"), learned=header.learned, kept=True)
    serve(locked, version, engines.dead_time_rows(engine, contents.served))
