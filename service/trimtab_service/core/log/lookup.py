"""Finding a model or a feed by its name."""

from trimtab_service.core.errors import NotFoundError
from trimtab_service.core.service import Service
from trimtab_service.storage import deletions, feeds, models
from trimtab_service.storage.database import Connection
from trimtab_service.storage.records import Feed, ModelView


def find_model(connection: Connection, name: str) -> ModelView:
    if (view := models.by_name(connection, name)) is None:
        advice = f"PUT a configuration to /v1/models/{name} to create it."
        if any(each.restorable for each in deletions.deleted_models(connection, name=name)):
            advice = f"It was deleted. POST a reason to /v1/models/{name}/undelete to restore it."
        raise NotFoundError(f"There is no model called {name!r}. {advice}")
    return view


def find_feed(connection: Connection, name: str) -> Feed:
    if (feed := feeds.by_name(connection, name)) is None:
        advice = f"PUT {{}} to /v1/feeds/{name} to create it."
        if deletions.deleted_feeds(connection, name=name):
            advice = f"It was deleted. POST a reason to /v1/feeds/{name}/undelete to restore it."
        raise NotFoundError(f"There is no feed called {name!r}. {advice}")
    return feed


def look_up(service: Service, name: str) -> ModelView:
    with service.db.read() as connection:
        return find_model(connection, name)
