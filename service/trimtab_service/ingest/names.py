"""Tag names and identifiers, and what the usual column names mean."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from trimtab.base.errors import InputError, LimitError
from trimtab.base.limits import MAX_NAME_LENGTH
from trimtab.base.tag_names import without_units as without_units

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Each list starts with the name that wins when a file has several.
TIME = _words(
    "timestamp datetime tstamp iptrendtime timeutc utctime timestamputc datetimeutc utc time ts date datum zeit "
    "zeitstempel zeitpunkt datumzeit datumuhrzeit uhrzeit tijd tijdstip datumtijd horodatage dateheure heure fecha "
    "fechahora hora localtime eventtime sourcetimestamp sampletime epoch unixtime timeofday timestring"
)
TAG = _words(
    "tag tagname tagpath path pointname itemid nodeid tagid varname sensor signal variable point item name field"
)
# These are too common to make a table long on their own.
WEAK_TAG = _words("displayname topic metric channel key id tagindex measurement parameter")
WEAK_VALUE = _words("v payload")
VALUE = _words("value iptrendvalue floatvalue varvalue val reading wert waarde valeur valor vvalue")
QUALITY = _words(
    "quality opcquality iptrendqlevel qualitycode dataquality dataintegrity statuscode status good questionable "
    "isgood q qual tagquality qualitytext qualityflag datastatus valuestatus tagstatus qualität kwaliteit"
)


def shown(value: Any) -> str:
    """A value as a message quotes it: short, and safe to store."""
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return repr(value[:60] + "..." if isinstance(value, str) and len(value) > 60 else value)


def listed(names: Iterable[str], most: int = 10) -> str:
    every = list(names)
    return ", ".join(map(shown, every[:most])) + (f" and {len(every) - most} more" if len(every) > most else "")


def tidy(text: str) -> str:
    """Text without the differences that nobody can see. Fixed-width exports pad with NUL."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.rstrip("\0").split())


def folded(text: str) -> str:
    return tidy(text).casefold()


def keyword(text: str) -> str:
    """A column name or status word as the lists spell it: `Sample Time (UTC)` is `sampletime`."""
    plain = unicodedata.normalize("NFKC", text[:MAX_NAME_LENGTH]).casefold()
    return re.sub(r"(?<=.)[(\[].*|[\W_]", "", plain)


def find(keywords: list[str], usual: Iterable[str]) -> int | None:
    """The position of the column with the most usual name."""
    return next((keywords.index(word) for word in usual if word in keywords), None)


def is_printable(text: str) -> bool:
    return not _UNPRINTABLE.search(text)


def checked(text: str, what: str) -> str:
    if len(text) > MAX_NAME_LENGTH:
        raise LimitError(f"The {what} {shown(text)} is longer than {MAX_NAME_LENGTH} characters. Shorten it.")
    if not is_printable(text):
        raise InputError(f"The {what} {shown(text)} holds a control character. Remove it.")
    return text


def identifier(value: Any, what: str) -> str | None:
    """A batch's or sample's id, or the like, as bounded text. None if it is blank."""
    if value is None:
        return None
    if type(value) not in (str, int):
        raise InputError(f"The {what} must be text, not {shown(value)}.")
    return checked(str(value).strip(), what) or None
