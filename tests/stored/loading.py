"""Stored files into databases. A loader returns the settings that open its copy."""

import json
import lzma
from functools import cache

import psycopg


def load_sqlite(file, folder):
    folder.mkdir(exist_ok=True)
    (folder / "trimtab.db").write_bytes(lzma.decompress(file.read_bytes()))
    return {"data_dir": folder}


def load_postgres(file, server):
    url = server.new_url()
    with psycopg.connect(url) as connection:
        connection.execute(lzma.decompress(file.read_bytes()))
    return {"database_url": url}


@cache
def expectations(file):
    """What the release that wrote a database said of it."""
    return json.loads(lzma.decompress(file.with_name(f"{file.name.partition('.')[0]}.json.xz").read_bytes()))
