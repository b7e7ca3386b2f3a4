"""Two OPC UA servers on loopback. They differ in most of what matters: paging, limits and refusals."""

import asyncio
import subprocess
from pathlib import Path

import pytest
from asyncua import Client, Server, ua
from asyncua.sync import ThreadLoop

from tests.support.servers import free_port, program

_SCRIPT = Path(__file__).with_name("opcua_server") / "server.js"
NAMESPACE = "urn:test:plant"


def node(name):
    return f"nsu={NAMESPACE};s={name}"


class NodeOpcUa:
    def __init__(self, folder):
        if not _SCRIPT.with_name("node_modules").exists():
            pytest.skip("needs node-opcua: make opcua-server")
        self.folder, self._port = folder, free_port()
        self.endpoint = f"opc.tcp://127.0.0.1:{self._port}"
        self.start()

    def start(self):
        command = [program("node"), _SCRIPT, str(self._port), self.folder]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        said = []
        for line in self.process.stdout:
            if line == "ready\n":
                return
            said.append(line)
        raise AssertionError("".join(said))

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def read(self, *names):
        async def read():
            async with Client(self.endpoint, timeout=30) as client:
                space = await client.get_namespace_index(NAMESPACE)
                return [(await client.read_attributes([client.get_node(ua.NodeId(it, space))]))[0] for it in names]

        return asyncio.run(read())

    def values(self, *names):
        return [found.Value.Value for found in self.read(*names)]


class Asyncua:
    def __init__(self):
        self._loop, self._server, self.endpoint = ThreadLoop(), Server(), f"opc.tcp://127.0.0.1:{free_port()}"
        self._loop.start()
        self._loop.post(self._server.init())
        self._server.set_endpoint(self.endpoint)
        self._server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        self._space = self._loop.post(self._server.register_namespace(NAMESPACE))
        self._loop.post(self._server.start())

    def add(self, name, history):
        """`history` has pairs of a time, and a number or None for a fault."""

        async def add():
            tag = await self._server.nodes.objects.add_variable(ua.NodeId(name, self._space), name, -1.0)
            await tag.write_attribute(ua.AttributeIds.Historizing, ua.DataValue(True))
            storage = self._server.iserver.history_manager.storage
            await storage.new_historized_node(tag.nodeid, None)
            for time, value in history:
                status = ua.StatusCode(ua.StatusCodes.BadSensorFailure if value is None else 0)
                await storage.save_node_value(tag.nodeid, ua.DataValue(float(value or 0), status, time))

        self._loop.post(add())

    def refuse_history(self, status):
        async def refuse(_):
            raise ua.UaStatusCodeError(getattr(ua.StatusCodes, status))

        self._server.iserver.history_manager.read_history = refuse

    def leave_out_end_times(self):
        """As the standard says, and neither server does."""
        storage = self._server.iserver.history_manager.storage
        read = storage.read_node_history

        async def without_end(node, start, end, most):
            values, point = await read(node, start, end, most)
            return [value for value in values if value.SourceTimestamp != end], point

        storage.read_node_history = without_end

    def say_it_started(self, time):
        started = self._server.get_node(ua.ObjectIds.Server_ServerStatus_StartTime)
        self._loop.post(started.write_value(time))

    def stop(self):
        self._loop.post(self._server.stop())
        self._loop.stop()
