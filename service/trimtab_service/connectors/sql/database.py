"""A connection to a plant's database, and its failures in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, NoSuchModuleError, SQLAlchemyError

from trimtab_service.connectors.errors import ConnectorError
from trimtab_service.connectors.secrets import concealed
from trimtab_service.connectors.settings import DatabaseSettings

# A driver's module and its package often differ in name, and a package of the module's name may be a stranger's.
_PACKAGES = {
    "MySQLdb": "mysqlclient",
    "cx_Oracle": "cx-Oracle",
    "mssql_python": "mssql-python",
    "mysql": "mysql-connector-python",
    "psycopg2": "psycopg2-binary",
    **{name: name for name in ("mariadb", "oracledb", "pg8000", "pymssql", "pymysql", "pyodbc")},
}


def is_mysql(connection: Connection) -> bool:
    return connection.dialect.name in ("mysql", "mariadb")


class Database:
    def __init__(self, settings: DatabaseSettings) -> None:
        self._settings = settings
        self._engine: Engine | None = None

    @property
    def is_missing_file(self) -> bool:
        """SQLite would make an empty database of a mistyped path."""
        return (file := self._file(self._url())) is not None and not file.exists()

    @property
    def is_sqlite(self) -> bool:
        return self._url().get_backend_name() == "sqlite"

    def __str__(self) -> str:
        url = self._url()
        return str(self._file(url) or f"{url.database or 'the database'} on {url.host or 'its server'}")

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        try:
            self._engine = self._engine or self._open()
            with self._engine.begin() as connection:
                yield connection
        except SQLAlchemyError as error:
            self.close()
            cause = error.orig if isinstance(error, DBAPIError) else error.args[0]
            raise ConnectorError(f"The database ({self}) failed: {' '.join(str(cause).split())}") from None

    def close(self) -> None:
        if self._engine is not None:
            self._engine.dispose()
            self._engine = None

    def _open(self) -> Engine:
        url = self._url()
        if file := self._file(url):
            url = url.set(database=str(file))
        try:
            # Prepared statements fail behind a pooler such as PgBouncer.
            options = {"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {}
            return create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=options)
        except NoSuchModuleError:
            raise ConnectorError(f"`database`: SQLAlchemy has no dialect {url.drivername!r}.") from None
        except ImportError as error:
            package = _PACKAGES.get((error.name or "").partition(".")[0])
            if package is None or not isinstance(error, ModuleNotFoundError):
                raise ConnectorError(f"The driver for {url.drivername} cannot be loaded: {error}.") from None
            raise ConnectorError(f"The database's driver is not installed. Run: pip install {package}") from None

    def _url(self) -> URL:
        given, password = self._settings.database, self._settings.password
        text = given if isinstance(given, str) else given.read()
        try:
            url = make_url(text)
        except (ArgumentError, ValueError):
            raise ConnectorError("`database` must be a URL such as postgresql://user@host/name.") from None
        if "@" in (url.host or ""):
            raise ConnectorError("`database` has an @ in its password. Give the password under its own key.")
        url = url.set(password=password.read()) if password else url
        concealed(str(url.password or ""))
        for key, values in url.normalized_query.items():
            if key.lower() in ("password", "pwd", "odbc_connect"):
                concealed(values[0])
        return url

    def _file(self, url: URL) -> Path | None:
        is_file = url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query
        return self._settings.path_of(str(url.database)) if is_file else None
