"""How a process of the service is set up. Each field is also an environment variable with the prefix TRIMTAB_."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from trimtab.base.config import Duration
from trimtab.base.errors import ConfigError
from trimtab_service.roles import ROLES, Role


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRIMTAB_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path("trimtab-data")
    """Where SQLite keeps everything, unless there is a database URL."""
    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    notify: SecretStr | None = None
    """Apprise addresses, separated by spaces, that are told when a warning opens or clears."""
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8000
    allow_unauthenticated: bool = False
    """Serve beyond loopback although there is no API key."""
    allowed_hosts: str = ""
    """Names, separated by commas, by which a service without keys may be reached, besides loopback's."""
    trusted_proxies: str = ""
    """Addresses or networks, separated by commas, that may say who the client is and that it uses TLS."""
    public_url: str | None = None
    """The address that people type, if a proxy changes it. The sign-in provider sends them back there."""
    oidc_issuer: str | None = None
    """The address of an OpenID Connect provider, through which people sign in."""
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_roles: str = ""
    """Pairs such as GROUP=ROLE, separated by semicolons."""
    oidc_groups_claim: str = "groups"
    oidc_scopes: str = "openid profile email"
    session_length: Duration = "12h"
    tls_cert: Path | None = None
    tls_key: Path | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    max_pending: Annotated[int, Field(ge=1)] = 200_000
    """New events that a model's worker may be behind, before more are refused."""
    max_requests: Annotated[int, Field(ge=1)] = 64
    """Writing requests that a process takes on at once."""
    max_streams: Annotated[int, Field(ge=1)] = 500
    """WebSockets and long polls that a process holds at once."""
    lease_seconds: Annotated[float, Field(gt=0)] = 15
    """How long other workers leave a model to the one that took it."""
    cache_mb: Annotated[int, Field(ge=1)] = 256
    """The memory that a process may spend on loaded models."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.database_url and not self.database_url.get_secret_value().startswith(("postgres", "sqlite")):
            raise ValueError("TRIMTAB_DATABASE_URL must look like postgresql://user:password@host/database")
        if self.redis_url and not self.redis_url.get_secret_value().startswith(("redis://", "rediss://", "unix://")):
            raise ValueError("TRIMTAB_REDIS_URL must look like redis://host:6379/0")
        if self.redis_url and not self.database_url:
            raise ValueError("TRIMTAB_REDIS_URL needs TRIMTAB_DATABASE_URL, because workers share PostgreSQL")
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("TLS needs both a certificate and its key")
        if self.oidc_issuer and not (self.oidc_client_id and self.roles_of_groups):
            raise ValueError("TRIMTAB_OIDC_ISSUER needs TRIMTAB_OIDC_CLIENT_ID and TRIMTAB_OIDC_ROLES")
        if self.oidc_issuer and not re.match(r"https://|http://(localhost|127\.0\.0\.1)([:/]|$)", self.oidc_issuer):
            raise ValueError("TRIMTAB_OIDC_ISSUER must start with https://")
        return self

    @property
    def roles_of_groups(self) -> list[tuple[str, Role]]:
        pairs = [pair.rpartition("=") for pair in self.oidc_roles.split(";") if pair.strip()]
        roles = {str(role): role for role in ROLES}
        if not all(group.strip() and role.strip() in roles for group, _, role in pairs):
            raise ValueError(
                f"TRIMTAB_OIDC_ROLES must look like GROUP=ROLE;GROUP=ROLE. The roles are {', '.join(ROLES)}"
            )
        return [(group.strip(), roles[role.strip()]) for group, _, role in pairs]

    @property
    def notify_urls(self) -> list[str]:
        return list(dict.fromkeys(self.notify.get_secret_value().split())) if self.notify else []

    @property
    def sqlite_file(self) -> Path:
        return self.data_dir / "trimtab.db"

    @property
    def sql_url(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return f"sqlite:///{self.sqlite_file.resolve()}"


def load_service_settings(**flags: Any) -> Settings:
    """The environment, overridden by those command-line flags that were given."""
    try:
        return Settings(**{name: value for name, value in flags.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"TRIMTAB_{str(key).upper()}: " for key in problem["loc"])
        raise ConfigError(f"{where}{problem['msg'].removeprefix('Value error, ')}.") from None
