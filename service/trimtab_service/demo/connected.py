"""A soft sensor that is connected to the simulated plant just as it would be to a real one."""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path

from trimtab_service.client import Client
from trimtab_service.connectors.connector import Connector
from trimtab_service.connectors.file import load
from trimtab_service.demo.plant_server import TARGET, PlantServer
from trimtab_service.times import iso_time

_FEED, _MODEL = "simulated-reactor", "simulated-conversion"
_FILE = """\
url = "{url}"

[[sources]]
name = "dcs"
kind = "opcua"
feed = "{feed}"
endpoint = "{plant.endpoint}"
security = "none"
start = {start}

[sources.tags]
{tags}

[[sources]]
name = "lab"
kind = "folder"
feed = "{feed}"
labels = true
path = "lab"
settle = "1s"

[[sinks]]
name = "dcs"
kind = "opcua"
model = "{model}"
endpoint = "{plant.endpoint}"
security = "none"
{written}
"""
_WELCOME = """\
This plant is simulated: a reactor whose catalyst ages. An hour of its history is back-filled, and then a row comes
every two seconds and a lab file every half minute. Nothing is kept when you stop the demo with Ctrl-C.

  Dashboard         {url}/
  OPC UA server     {plant.endpoint}
  Connector's file  {file}
"""


def run_connected_plant(url: str, folder: Path, say: Callable[[str], None]) -> None:
    asyncio.run(_run(url, folder, say))


async def _run(url: str, folder: Path, say: Callable[[str], None]) -> None:
    with Client(url) as client:
        client.configure_feed(_FEED, {"input": {"interval": "2s"}})
        client.create(_MODEL, {"task": "regression", "feed": _FEED, "target": TARGET, "units": "%"})
    (folder / "lab").mkdir()
    plant, file = PlantServer(folder / "lab"), folder / "connect.toml"
    await plant.start()
    tags = "\n".join(f'"{tag}" = "{node}"' for tag, node in plant.sensors.items())
    written = "\n".join(f'{role} = "{node}"' for role, node in plant.written.items())
    start = iso_time(plant.first_time)
    file.write_text(
        _FILE.format(url=url, feed=_FEED, model=_MODEL, plant=plant, start=start, tags=tags, written=written)
    )
    say(_WELCOME.format(url=url, plant=plant, file=file))
    threading.Thread(target=Connector(load(file)).run, daemon=True).start()
    await plant.follow_the_clock(say)
