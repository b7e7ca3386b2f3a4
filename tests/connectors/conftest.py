import itertools

import pytest

from tests.connectors.rig import Rig
from tests.support.processes import Server
from tests.support.servers import MariaDb

_numbers = itertools.count()


@pytest.fixture(scope="session")
def connected_service(tmp_path_factory):
    with Server(data_dir=tmp_path_factory.mktemp("connected")) as server:
        yield server


@pytest.fixture(scope="session")
def mariadb(tmp_path_factory):
    server = MariaDb(tmp_path_factory.mktemp("mariadb"))
    yield server
    server.stop()


@pytest.fixture
def rig(connected_service, tmp_path, caplog):
    caplog.set_level("INFO", "trimtab_service")
    with Rig(connected_service, tmp_path, f"m{next(_numbers)}") as made:
        yield made
