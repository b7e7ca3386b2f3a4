"""What docker-compose.yml and the Dockerfile promise. No container is run."""

import re
import socket
import tomllib
from pathlib import Path, PurePosixPath

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.monitoring import DEPLOY, shell
from trimtab_service.api.server import _DRAIN_SECONDS
from trimtab_service.connectors.file import load
from trimtab_service.settings import Settings

ROOT = DEPLOY.parent
TEXT, DOCKERFILE = (ROOT / "docker-compose.yml").read_text(), (ROOT / "Dockerfile").read_text()
COMPOSE = yaml.safe_load(TEXT)
SERVICES = COMPOSE["services"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def test_no_password_or_key_has_a_default():
    uses = re.findall(r"\$\{(\w+(?:PASSWORD|KEY))(..)", TEXT)
    example = dict(re.findall(r"(?m)^(\w+)=(.*)$", (ROOT / ".env.example").read_text()))
    assert {operator for _, operator in uses} == {":?"}
    assert example == {name: "" for name, _ in uses}
    assert {secret["environment"] for secret in COMPOSE["secrets"].values()} <= set(example)
    for service in SERVICES.values():
        for name, value in service.get("environment", {}).items():
            assert not re.search("PASSWORD|AUTH", name) or value.startswith("${")


@pytest.mark.parametrize("name", ["postgres", "redis"])
def test_the_stores_cannot_be_reached_from_outside(name):
    assert "ports" not in SERVICES[name]
    assert all(COMPOSE["networks"][network]["internal"] for network in SERVICES[name]["networks"])


@pytest.mark.parametrize("name", ["api", "prometheus", "grafana"])
def test_ports_are_on_loopback_by_default(name):
    (port,) = SERVICES[name]["ports"]
    assert re.fullmatch(r"\$\{\w+:-127\.0\.0\.1:\d+\}:\d+", port)


def test_services_restart_and_have_time_to_drain():
    assert {name for name, service in SERVICES.items() if service["restart"] != "unless-stopped"} == {"keys"}
    for name in ("api", "worker"):
        assert int(SERVICES[name]["stop_grace_period"].removesuffix("s")) > _DRAIN_SECONDS


def test_every_variable_is_a_setting_and_every_mounted_path_exists():
    variables = {*SERVICES["api"]["environment"], *re.findall(r"(TRIMTAB_\w+)=", DOCKERFILE)} - {"PGPASSWORD"}
    assert variables <= {f"TRIMTAB_{name.upper()}" for name in Settings.model_fields}
    for service in SERVICES.values():
        for source in (volume.partition(":")[0] for volume in service.get("volumes", ())):
            assert source in COMPOSE["volumes"] or (ROOT / source).is_dir()


def test_prometheus_and_grafana_are_pointed_at_the_right_services():
    job, connector = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())["scrape_configs"]
    listens = tomllib.loads((DEPLOY / "connect/connect.toml").read_text())["metrics"]
    assert connector["static_configs"] == [{"targets": [listens.replace("0.0.0.0", "connector")]}]
    assert job["static_configs"] == [{"targets": [f"api:{SERVICES['api']['ports'][0].rpartition(':')[2]}"]}]
    assert job["authorization"]["credentials_file"] == f"/run/secrets/{SERVICES['prometheus']['secrets'][0]}"
    provisioning = DEPLOY / "grafana/provisioning"
    (source,) = yaml.safe_load((provisioning / "datasources/prometheus.yml").read_text())["datasources"]
    assert source["url"] == f"http://prometheus:{SERVICES['prometheus']['ports'][0].rpartition(':')[2]}"
    (provider,) = yaml.safe_load((provisioning / "dashboards/trimtab.yml").read_text())["providers"]
    assert f"./deploy/grafana/dashboards:{provider['options']['path']}:ro" in SERVICES["grafana"]["volumes"]


def test_the_connector_is_a_profile_that_keeps_its_state_and_reaches_only_the_api():
    connector = SERVICES["connector"]
    assert [name for name, service in SERVICES.items() if "profiles" in service] == ["connector"]
    assert (connector["networks"], connector["environment"]) == (["default"], {})
    mounts = {place: source for source, place, *_ in (volume.split(":") for volume in connector["volumes"])}
    file = PurePosixPath(connector["command"][1])
    loaded = load(ROOT / mounts[str(file.parent)] / file.name)
    assert mounts[loaded.state.as_posix()] in COMPOSE["volumes"]
    assert loaded.general.url == f"http://api:{SERVICES['api']['ports'][0].rpartition(':')[2]}"


def test_the_key_made_for_prometheus_changes_nothing(service):
    headers = {"Authorization": f"Bearer {service.read_key}"}
    assert service.http.put("/v1/models/new", json={"task": "regression"}, headers=headers).status_code == 403


def test_the_health_check_tells_a_running_service_from_none(service):
    check = re.search(r"(?s)HEALTHCHECK.*?CMD (.*?[^\\])\n", DOCKERFILE)[1]
    assert shell(check, port=service.port).returncode == 0
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert shell(check, port=deaf.getsockname()[1]).returncode == 1


def test_the_image_is_not_root_and_is_built_from_the_source_alone():
    assert int(re.search(r"(?m)^USER (\d+)$", DOCKERFILE)[1]) > 0
    rules = [line for line in (ROOT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    wheel = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {
        Path(path).parts[0] for path in (*wheel["packages"], *wheel["force-include"], PROJECT["project"]["readme"])
    }
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} >= needed


def test_every_dependency_is_pinned_to_a_version_that_it_allows():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    pins = {canonicalize_name(name): version for name, version in (line.split("==") for line in lines)}
    for text in (*PROJECT["project"]["dependencies"], *PROJECT["project"]["optional-dependencies"]["dev"]):
        requirement = Requirement(text)
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier
