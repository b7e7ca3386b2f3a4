"""What deploy/ is tried with: real Prometheus, promtool and a shell."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import yaml

from tests.support.processes import TRIMTAB, environment
from tests.support.servers import eventually, free_port, program

DEPLOY = Path(__file__).parents[2] / "deploy"


def shell(script, **settings):
    """Run a container's command here, with the `trimtab` and `python` under test."""
    path = {"PATH": os.pathsep.join([str(Path(TRIMTAB).parent), os.environ["PATH"]])}
    return subprocess.run([program("sh"), "-ec", script], env=environment(**settings) | path, capture_output=True)


def promtool(*arguments, stdin=""):
    done = subprocess.run([program("promtool"), *arguments], input=stdin, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def prometheus(folder, port, key="not needed", connector_port=None):
    """The shipped configuration at a quicker pace, with one service scraped as two replicas.

    Yields a function from a query to (labels, value) pairs.
    """
    shutil.copytree(DEPLOY / "prometheus", folder, dirs_exist_ok=True)
    (folder / "key").write_text(key)
    file = folder / "prometheus.yml"
    config = yaml.safe_load(file.read_text())
    config["global"] = {"scrape_interval": "2s", "evaluation_interval": "1s"}
    job, connector = config["scrape_configs"]
    connector["static_configs"] = [{"targets": [f"127.0.0.1:{connector_port}"]}] if connector_port else []
    job["authorization"]["credentials_file"] = "key"
    job["static_configs"] = [{"targets": [f"127.0.0.1:{port}"], "labels": {"instance": name}} for name in "ab"]
    file.write_text(yaml.safe_dump(config))
    promtool("check", "config", file)

    address = f"127.0.0.1:{free_port()}"
    options = [f"--config.file={file}", f"--storage.tsdb.path={folder / 'data'}", f"--web.listen-address={address}"]
    with (
        subprocess.Popen([program("prometheus"), *options, "--log.level=warn"]) as process,
        httpx.Client(base_url=f"http://{address}", timeout=30) as http,
    ):

        def query(expression):
            reply = http.get("/api/v1/query", params={"query": expression})
            assert reply.is_success, reply.text
            return [(series["metric"], float(series["value"][1])) for series in reply.json()["data"]["result"]]

        try:
            eventually(lambda: http.get("/-/ready").is_success, ignoring=httpx.TransportError)
            yield query
        finally:
            process.kill()
