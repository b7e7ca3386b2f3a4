import pytest
import yaml

from tests.support.monitoring import DEPLOY, shell
from tests.support.processes import Server


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """A service with the two keys that docker-compose.yml makes. Its `http` sends the admin's."""
    folder = tmp_path_factory.mktemp("service")
    step = yaml.safe_load((DEPLOY.parent / "docker-compose.yml").read_text())["services"]["keys"]
    secrets = {name: name * 4 for name in step["secrets"]}
    for name, secret in secrets.items():
        (folder / name).write_text(secret)
    done = shell(step["command"][0].replace("/run/secrets", str(folder)), data_dir=folder)
    assert done.returncode == 0, done.stderr
    with Server(data_dir=folder) as server:
        server.admin_key, server.read_key = secrets["admin_key"], secrets["metrics_key"]
        server.http.headers["Authorization"] = f"Bearer {server.admin_key}"
        yield server
