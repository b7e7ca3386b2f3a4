import json
import logging
import ssl
import subprocess

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.api import Remote, ok, refusal
from tests.support.processes import Server, trimtab
from tests.support.servers import eventually, program
from trimtab_service.client import Client
from trimtab_service.core.admin.keys import create_key
from trimtab_service.core.service import Service
from trimtab_service.logs import JsonFormatter
from trimtab_service.settings import Settings

BATCH, REASON = {"rows": [{"a": 1}]}, {"reason": "a test"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    keys = {"admin": trimtab("keys", "create", "admin", "--role", "admin", "--data-dir", folder).stdout.strip()}
    service = Service.open(Settings(data_dir=folder))
    keys |= {role: create_key(service, role, role) for role in ("read", "write")}
    keys |= {"narrow": create_key(service, "narrow", "admin", ["mine"]), "brief": create_key(service, "brief", "read")}
    service.close()
    with Server(data_dir=folder) as server:
        for name in ("mine", "theirs"):
            ok(server.http.put(f"/v1/models/{name}", json={"task": "regression"}, headers=bearer(keys["admin"])))
        yield server, keys
    stored = b"".join(file.read_bytes() for file in folder.iterdir())
    assert not any(key.encode() in stored or key in server.output for key in keys.values())


def test_every_route_but_health_needs_a_key(secured):
    server, _ = secured
    paths = ok(server.http.get("/openapi.json"))["paths"]
    routes = [(method, path) for path in paths.keys() - {"/healthz", "/readyz"} for method in paths[path]]
    for method, path in [*routes, ("get", "/v1/models/{name}/series"), ("post", "/dashboard/trial/read")]:
        url = path.format(name="mine", feed="f", challenger="c", label=1, exclusion=1, id=1, sender="s", key="k")
        assert "needs an API key" in refusal(server.http.request(method, url), 401)
        assert "unknown or revoked" in refusal(server.http.request(method, url, headers=bearer("tt_wrong")), 401)
    with pytest.raises(InvalidStatus, match="401"):
        connect(Remote(server, name="mine").stream_url)


@pytest.mark.parametrize(("role", "allowed"), [("read", 1), ("write", 2), ("admin", 3)])
def test_a_role_allows_so_much_and_no_more(secured, role, allowed):
    server, keys = secured
    calls = [("GET", "", None), ("POST", "/batches", BATCH), ("POST", "/resume", REASON)]
    replies = [
        server.http.request(method, f"/v1/models/mine{route}", json=body, headers=bearer(keys[role]))
        for method, route, body in calls
    ]
    assert [reply.status_code for reply in replies] == [200] * allowed + [403] * (3 - allowed)
    with connect(Remote(server, name="mine").stream_url, additional_headers=bearer(keys[role])) as stream:
        stream.send(json.dumps({"type": "batch", **BATCH}))
        assert (json.loads(stream.recv(30))["type"] == "error") == (role == "read")


def test_a_key_for_one_model_sees_no_other_and_is_named_in_the_audit_log(secured):
    server, keys = secured
    with httpx.Client(base_url=server.url, auth=("anyone", keys["narrow"])) as http:
        assert [model["name"] for model in ok(http.get("/v1/models"))["models"]] == ["mine"]
        assert ["mine" in (text := http.get("/metrics").text), "theirs" in text] == [True, False]
        refusal(http.get("/v1/models/theirs"), 403)
        refusal(http.put("/v1/models/new", json={"task": "regression"}), 403)
        ok(http.post("/v1/models/mine/freeze", json={**REASON, "who": "night shift"}))
        assert ok(http.get("/v1/models/mine/audit"))["audit"][-1]["who"] == "night shift (narrow)"


def test_revoking_a_key_ends_its_requests_and_its_streams(secured):
    server, keys = secured
    with connect(Remote(server, name="theirs").stream_url, additional_headers=bearer(keys["brief"])) as stream:
        trimtab("keys", "revoke", "brief", **server.settings)
        assert json.loads(stream.recv(30))["error"]["status"] == 401
    refusal(server.http.get("/v1/models", headers={"X-API-Key": keys["brief"]}), 401)


def test_serving_beyond_loopback_without_a_key_is_refused(tmp_path):
    done = trimtab("serve", "--host", "0.0.0.0", "--data-dir", tmp_path, check=False)
    assert (done.returncode, "trimtab keys create" in done.stderr) == (1, True)


def test_tls(tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    with Server("--tls-cert", certificate, "--tls-key", key, wait=False, data_dir=tmp_path) as server:
        eventually(lambda: "Serving on https" in server.output)
        with Client(
            f"https://127.0.0.1:{server.port}", verify=ssl.create_default_context(cafile=certificate)
        ) as client:
            assert client.configure("secure", {"task": "regression"})["name"] == "secure"


def test_logs_hold_no_passwords_or_keys():
    message = f"postgresql://user:p@ss:w0rd@db/plant, redis://:hunter2@cache and tt_{'x' * 43}"
    line = json.loads(JsonFormatter().format(logging.makeLogRecord({"msg": message})))
    assert line["message"] == "postgresql://***@db/plant, redis://***@cache and ***"
