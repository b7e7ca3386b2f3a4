"""Secrets come from the environment or a file. Each one that has been read is struck from whatever is shown."""

import os
from collections import deque
from typing import Any
from urllib.parse import quote

from pydantic import model_validator

from trimtab.base.config import Section
from trimtab.base.errors import ConfigError
from trimtab_service.connectors.paths import FilePath

# Tokens are renewed for as long as the process runs. A secret in use is read, and so listed, again at each sign-in.
_known: deque[str] = deque(maxlen=1000)


class Secret(Section):
    env: str | None = None
    file: FilePath | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, given: Any) -> Any:
        """Unlike other sections, this repeats nothing that was given: it may be the secret itself."""
        if not isinstance(given, dict) or set(given) not in ({"env"}, {"file"}):
            raise ValueError('a secret does not go in this file. Write { env = "VARIABLE" } or { file = "path" }')
        return given

    def read(self) -> str:
        """Afresh each time, so that a changed password or token needs no restart."""
        if self.file is None:
            value, place = os.environ.get(self.env or "", ""), f"The environment variable {self.env}"
        else:
            value, place = self.file.read_text("utf-8-sig").strip("\r\n"), f"The file {self.file}"
        if not value:
            raise ConfigError(f"{place} should hold a secret, but holds nothing.")
        return concealed(value)


def concealed(secret: str) -> str:
    """Keep this out of all messages from now on."""
    for spelling in (secret, quote(secret, safe=""), repr(secret)[1:-1]):
        if spelling and spelling not in _known:
            _known.append(spelling)
    return secret


def redacted(text: str) -> str:
    for secret in sorted(_known.copy(), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
