from contextlib import ExitStack, closing

import pytest

from tests.support.ageing import Ageing
from tests.support.processes import Process, Server
from trimtab_service.core.service import Service
from trimtab_service.settings import Settings


@pytest.fixture(scope="session")
def service(new_storage):
    with closing(Service.open(Settings(**new_storage()))) as opened:
        yield opened


@pytest.fixture(scope="session")
def server(new_storage):
    settings = new_storage()
    with ExitStack() as running:
        if "redis_url" in settings:
            running.enter_context(Process("worker", **settings))
        yield running.enter_context(Server(**settings))


@pytest.fixture
def site(new_storage):
    with closing(Service.open(Settings(**new_storage()))) as opened:
        yield Ageing(opened)
