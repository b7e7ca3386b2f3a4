"""Takes the wrapping off a body and finds its format, from the bytes alone."""

import codecs
import gzip
import io
import re
import zlib
from dataclasses import dataclass, replace
from typing import Any

import charset_normalizer
import orjson

from trimtab.base.errors import InputError, LimitError
from trimtab_service.ingest import limits
from trimtab_service.ingest.context import Context
from trimtab_service.ingest.formats import old_workbooks
from trimtab_service.ingest.formats.delimited import read_delimited
from trimtab_service.ingest.formats.parquet import read_parquet
from trimtab_service.ingest.formats.telegraf import is_line_protocol, line_protocol_metrics
from trimtab_service.ingest.formats.workbooks import read_workbook
from trimtab_service.ingest.layout.sheets import Sheet

_JSON_START = re.compile(rb"\s*(?:\{|\[\s*[\[{\]]|\[[^\n]*\]\s*\Z(?<![A-Za-z]\])|//)")
# Strings are matched too, so that nothing inside one is touched.
_NOT_JSON = re.compile(
    rb'"(?:[^"\\]++|\\.)*+"?|(?<=[\s:,\[])([-+]?(?:nan(?:\(ind\))?|inf(?:inity)?|1\.#[a-z]+\d*|[\d.]++e\+?\d{3,}|\d{300,}))',
    re.IGNORECASE | re.DOTALL,
)
_FORMATS = "Send CSV, Excel, Parquet, JSON or line protocol, gzipped or not."
_OTHER_FORMATS = {
    b"%PDF": "a PDF document",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\x1f\x8b": "gzipped twice",
}


@dataclass(frozen=True)
class Document:
    """Parsed JSON. Line protocol takes the shape of Telegraf's JSON."""

    body: Any


def unwrap(data: bytes, context: Context) -> Document | list[Sheet]:
    if data.startswith(b"\x1f\x8b"):
        data = _gunzip(data)
    if data.startswith((b"PK\x03\x04", *old_workbooks.STARTS)):
        context.found.format = "a workbook"
        read = read_workbook if data.startswith(b"PK") else old_workbooks.read_old_workbook
        return [_split_lines(sheet, context) for sheet in read(data, context)]
    if re.match(rb"PAR1[\0-\x08\x0e-\x1f]", data):  # A table's first tag could be called PAR1.
        context.found.format = "Parquet"
        return [read_parquet(data, context)]
    if data.startswith((b"{", b"[")) and len(data) <= limits.MAX_JSON_BYTES:
        _check_json(data)
        try:
            return Document(orjson.loads(data))
        except orjson.JSONDecodeError:
            pass  # It may be JSON of a looser kind, or a table whose first name is in brackets.
    for start, what in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise InputError(f"The data is {what}. {_FORMATS}")
    text = _utf8(data, context.input.encoding)
    if not text or text.isspace():
        raise InputError("The data is empty. Check that the export succeeded.")
    if _JSON_START.match(text):
        return Document(_loose_json(text))
    if re.match(rb"\s*<[?!a-zA-Z]", text):
        raise InputError(f"The data is HTML or XML, perhaps an error page. {_FORMATS}")
    if b"\r" in text and re.search(rb"\r(?!\n)", text):
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if is_line_protocol(text):
        return Document({"metrics": line_protocol_metrics(text, context)})
    return [read_delimited(text, context)]


def _split_lines(sheet: Sheet, context: Context) -> Sheet:
    """A CSV file that was opened with the wrong separator, and saved as a workbook, has each line in one cell."""
    lines = sheet.cells.to_series()
    if sheet.cells.width > 1 or not lines.str.contains(r"[,;\t]").all():
        return sheet
    return replace(read_delimited(lines.fill_null("").str.join("\n").item().encode(), context), name=sheet.name)


def _gunzip(data: bytes) -> bytes:
    limit = min(max(limits.MAX_GZIP_RATIO * len(data), limits.FREELY_UNPACKED_BYTES), limits.MAX_UNPACKED_BYTES)
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            parts = []
            while part := file.read(2**22):
                parts.append(part)
                limits.check(file.tell(), limit, "bytes once unpacked", "Send it in parts, or without gzip.")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The gzip data is damaged or cut short ({error}). Send it again.") from None
    return b"".join(parts)


def _utf8(data: bytes, encoding: str | None) -> bytes:
    try:
        if encoding:
            return data.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise InputError(
            f"The data is not {encoding} text ({error}). Check `input.encoding`.", setting="input.encoding"
        ) from None
    # Judged as prose, UTF-8 with a sign such as ≤ loses to Windows-1252. With nothing to judge, the first fit wins.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None:
        raise InputError(
            f"The data is not UTF-8, UTF-16 or Windows-1252 text. Set `input.encoding`. {_FORMATS}",
            setting="input.encoding",
        )
    return data.removeprefix(codecs.BOM_UTF8) if match.encoding == "utf_8" else str(match).encode()


def _check_json(text: bytes) -> None:
    fix = "Send it in parts, or as CSV."
    limits.check(len(text), limits.MAX_JSON_BYTES, "bytes of JSON", fix)
    if len(text) > limits.MAX_JSON_CONTAINERS:
        limits.check(text.count(b"{") + text.count(b"["), limits.MAX_JSON_CONTAINERS, "JSON objects and lists", fix)


def _loose_json(text: bytes) -> Any:
    """JSON with bare NaN and infinity, which become text, or with one object on each line."""
    _check_json(text)
    quoted = _NOT_JSON.sub(lambda match: b'"%s"' % match[1] if match[1] else match[0], text)
    is_lines = re.match(rb"\s*\{[^\n]*\}[ \r]*\n\s*\{", quoted)
    try:
        return orjson.loads(b"[%s]" % re.sub(rb"\}(?=[ \r]*\n\s*\{)", b"},", quoted) if is_lines else quoted)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:
            raise LimitError(f"The JSON is nested more than {limits.MAX_NESTING:,} deep. Flatten it.") from None
        raise InputError(f"The JSON is malformed at line {error.lineno}, column {error.colno}: {error.msg}.") from None
