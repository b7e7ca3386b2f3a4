"""For commands that work on the database itself, whether or not the service is running."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from trimtab.base.errors import ConfigError

if TYPE_CHECKING:
    from trimtab_service.core.service import Service
    from trimtab_service.settings import Settings


def existing_data(data_dir: Path | None) -> "Settings":
    from trimtab_service.settings import load_service_settings

    settings = load_service_settings(data_dir=data_dir)
    if settings.database_url is None and not settings.sqlite_file.exists():
        raise ConfigError(f"There is no Trimtab data in {settings.data_dir}. Give --data-dir or TRIMTAB_DATABASE_URL.")
    return settings


def open_service(data_dir: Path | None, create: bool = False) -> "closing[Service]":
    from trimtab_service.core.service import Service
    from trimtab_service.settings import load_service_settings

    return closing(Service.open(load_service_settings(data_dir=data_dir) if create else existing_data(data_dir)))
