"""`trimtab upgrade`: the whole rebuild at once, on the data itself or on a copy."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from trimtab.base.errors import InputError, TrimtabError
from trimtab.base.snapshot import LEARNED_FORMAT
from trimtab_service.core.advance.commit import commit
from trimtab_service.core.advance.compute import compute
from trimtab_service.core.log.lanes import Lanes
from trimtab_service.core.log.lookup import look_up
from trimtab_service.core.log.moves import in_words
from trimtab_service.core.queries.status import model_status
from trimtab_service.core.service import Service
from trimtab_service.core.upgrade.starting import start_upgrades
from trimtab_service.settings import Settings
from trimtab_service.storage import copying
from trimtab_service.storage.database import Database, StorageError, require_sqlite
from trimtab_service.storage.records import Model

Progress = Callable[[int, int], None]
_STEPS_A_MODEL = 100


@dataclass(frozen=True)
class Result:
    model: str
    message: str
    failed: bool = False


def upgrade(service: Service, progress: Progress) -> list[Result]:
    """Also finishes a rebuild that was cut off."""
    with service.db.read() as connection:
        every = Lanes.of_every_model(connection)
    due = [
        view.model.name
        for view, own in every
        if view.model.stats.learned_format != LEARNED_FORMAT or view.model.stats.rebuild or own.rebuilding
    ]
    start_upgrades(service)
    results = {}
    for number, name in enumerate(due):
        before = look_up(service, name).model
        try:
            while outcome := compute(service, before.id):
                commit(service, outcome)
                shown = model_status(service, name)["progress"]
                share = shown["done"] / max(shown["total"], 1) if shown else 1
                progress(int((number + share) * _STEPS_A_MODEL), len(due) * _STEPS_A_MODEL)
            results[name] = Result(name, _told(before, look_up(service, name).model))
        except StorageError:
            raise
        except TrimtabError as error:
            results[name] = Result(name, f"It cannot be rebuilt. {error}", failed=True)
    names = (view.model.name for view, _ in every)
    return [results.get(name) or Result(name, "It is up to date.") for name in names]


def _told(before: Model, after: Model) -> str:
    if not before.version:
        return "It had not been fitted, so there is nothing to compare."
    if before.stats.rebuild and before.stats.rebuild["answers"]:
        return "It is carried over exactly."
    message = f"It is rebuilt. {in_words(after.stats.moved, after.regression)}"
    if after.stats.unaccepted:
        return f"{message} They are doubtful until a person accepts that: `trimtab accept {after.name}`."
    return f"{message} It stays at version {after.version}." if after.held_back else message


@contextmanager
def trial_copy(settings: Settings) -> Iterator[Service]:
    """A service on a copy of the data, which is only read, and may be in use by the earlier release."""
    require_sqlite()
    with TemporaryDirectory(prefix="trimtab-") as folder:
        trial = settings.model_copy(update={"data_dir": Path(folder), "database_url": None, "redis_url": None})
        if settings.sql_url.startswith("sqlite"):
            file = Path(settings.sql_url.removeprefix("sqlite:///"))
            if fault := copying.copy_file(file, trial.sqlite_file):
                raise InputError(f"{file} is not a whole Trimtab database ({fault}).")
        else:
            _copy_from_server(settings.sql_url, trial.sql_url)
        with closing(Service.open(trial)) as service:
            yield service


def _copy_from_server(url: str, copy_url: str) -> None:
    with closing(Database(url)) as server, closing(Database(copy_url)) as copy, server.read() as source:
        if (schema := copying.schema_of(source)) is not None:
            copy.migrate(schema)
            with copy.write() as target:
                copying.copy_as_it_is(source, target)
