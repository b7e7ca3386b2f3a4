"""The simulated reactor as an OPC UA server with an hour of history, and its lab as files in a folder."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asyncua import Server, ua

from trimtab.base.config import SECOND
from trimtab_service.connectors import clock
from trimtab_service.demo.plant import Plant
from trimtab_service.times import iso_time

NAMESPACE, TARGET, STEP = "urn:trimtab:simulated-plant", "conversion", 2 * SECOND
_HISTORY_ROWS, _LAB_EVERY = 1800, 15
_WRITTEN = {"value": 0.0, "lower": 0.0, "upper": 0.0, "status": "", "heartbeat": 0}


class PlantServer:
    def __init__(self, lab_folder: Path) -> None:
        self._plant, self._lab_folder, self._server = Plant(), lab_folder, Server()
        self._sensors: dict[str, Any] = {}
        self._written: dict[str, Any] = {}
        self._results: list[str] = []
        self._time = self.first_time = clock.now() // STEP * STEP - _HISTORY_ROWS * STEP
        self.endpoint = ""

    @property
    def sensors(self) -> dict[str, str]:
        return {tag: f"nsu={NAMESPACE};s={tag}" for tag in self._sensors}

    @property
    def written(self) -> dict[str, str]:
        return {role: f"nsu={NAMESPACE};s={TARGET}.{role}" for role in self._written}

    async def start(self) -> None:
        server = self._server
        await server.init()
        server.set_endpoint("opc.tcp://127.0.0.1:0")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        space = await server.register_namespace(NAMESPACE)
        reactor = await server.nodes.objects.add_object(space, "Reactor")
        for tag in Plant().step().reactor:
            self._sensors[tag] = node = await reactor.add_variable(ua.NodeId(tag, space), tag, 0.0)
            await node.write_attribute(ua.AttributeIds.Historizing, ua.DataValue(True))
            await node.set_attr_bit(ua.AttributeIds.UserAccessLevel, ua.AccessLevel.HistoryRead)
            await self._history.new_historized_node(node.nodeid, None, 2 * _HISTORY_ROWS)
        for role, initial in _WRITTEN.items():
            name = f"{TARGET}.{role}"
            self._written[role] = await reactor.add_variable(ua.NodeId(name, space), name, initial)
            await self._written[role].set_writable()
        await self._catch_up()
        await server.start()
        self.endpoint = f"opc.tcp://127.0.0.1:{server.bserver.port}"

    async def follow_the_clock(self, say: Callable[[str], None]) -> None:
        shown = 0
        while True:
            await asyncio.sleep(0.1)
            await self._catch_up()
            tags = {role: await node.read_value() for role, node in self._written.items()}
            if tags["heartbeat"] != shown:
                shown = tags["heartbeat"]
                say(
                    f"In the OPC UA server: heartbeat {shown}, {TARGET} {tags['value']:.2f} % "
                    f"({tags['lower']:.2f} to {tags['upper']:.2f}), status {tags['status']}"
                )

    @property
    def _history(self) -> Any:
        return self._server.iserver.history_manager.storage

    async def _catch_up(self) -> None:
        # A little early, so that each scan finds its own step.
        while self._time - STEP // 4 <= clock.now():
            moment = self._plant.step()
            for tag, value in moment.reactor.items():
                reading = ua.DataValue(value, SourceTimestamp=clock.moment_of(self._time - STEP // 4))
                await self._history.save_node_value(self._sensors[tag].nodeid, reading)
                await self._sensors[tag].write_value(reading)
            if self._time // STEP % _LAB_EVERY == 0:
                result = moment.conversion + self._plant.noise(0.15)
                self._results.append(f"S{self._time // STEP},{iso_time(self._time)},{TARGET},{result:.2f}\n")
            self._time += STEP
        if self._results:
            file = self._lab_folder / f"lab-{clock.moment_of(self._time):%Y%m%d-%H%M%S}.csv"
            file.write_text("".join(["sample_id,sampled_at,analysis,result\n", *self._results]), "utf-8")
            self._results = []
