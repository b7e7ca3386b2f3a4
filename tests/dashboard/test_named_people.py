"""People sign in through a real provider, on PostgreSQL and behind nginx."""

import base64
import json
import time
from types import SimpleNamespace

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey
from playwright.sync_api import expect

from tests.support.api import Remote, ok, refusal
from tests.support.feeds import minute, plant
from tests.support.people import Provider
from tests.support.processes import Server, trimtab
from tests.support.proxy import behind_nginx
from tests.support.servers import eventually, free_port


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    folder, provider, port = tmp_path_factory.mktemp("people"), Provider(), free_port()
    url, storage = f"https://127.0.0.1:{port}", {"database_url": postgres.new_url()}
    with (
        provider.running(folder, url),
        Server(**storage, **provider.settings) as server,
        behind_nginx(folder, server.url, {"127.0.0.1": port}),
    ):
        server.http.headers["Authorization"] = f"Bearer {provider.token('engineer')}"
        model, (rows, labels) = Remote(server, {"task": "regression"}, "c4"), plant(140)
        model.teach(rows[:100], labels[:100])
        model.predict([row | {"b": 0} for row in rows[100:]])
        ok(model.post("/labels", {"rows": [{"timestamp": minute(120), "value": 20, "status": "Preliminary"}]}))
        model.settle()
        yield SimpleNamespace(url=url, server=server, provider=provider, model=model, storage=storage)


@pytest.fixture
def sign_in(site, browser):
    def page_of(login):
        page = browser.new_context(ignore_https_errors=True).new_page()
        page.goto(site.url)
        page.get_by_role("link", name="Sign in with your account").click()
        page.get_by_placeholder("Enter any login").fill(login)
        page.get_by_placeholder("and password").fill("any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
        return page

    return page_of


@pytest.mark.parametrize(
    ("login", "buttons"),
    [("viewer", []), ("operator", ["Acknowledge"]), ("engineer", ["Freeze", "Acknowledge", "Discard"])],
)
def test_a_persons_groups_decide_what_the_pages_offer(site, sign_in, login, buttons):
    page = sign_in(login)
    page.get_by_role("link", name="c4").click()
    page.get_by_role("link", name="Labels", exact=True).click()
    expect(page.get_by_text("b has stopped moving")).to_be_visible()
    expect(page.get_by_role("table").first).to_be_visible()
    for name in ("Freeze", "Acknowledge", "Discard"):
        expect(page.get_by_role("button").filter(has_text=name).first).to_have_count(int(name in buttons))
    made = page.evaluate("""fetch("v1/feeds/made", {method: "PUT", body: "{}"}).then((reply) => reply.status)""")
    assert made == (201 if login == "engineer" else 403)
    (cookie,) = (each for each in page.context.cookies() if each["name"] == "trimtab_key")
    assert (cookie["secure"], cookie["httpOnly"]) == (True, True)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert "has ended" in refusal(
        httpx.get(f"{site.server.url}/v1/models", headers={"X-API-Key": cookie["value"]}), 401
    )


def test_the_audit_log_has_the_verified_name_whatever_is_claimed(site, sign_in):
    page = sign_in("operator")
    page.get_by_role("button", name="Key for commands").click()
    key = page.get_by_role("dialog").locator("pre, code, textarea").first.text_content()
    page.keyboard.press("Escape")
    page.get_by_role("link", name="c4").click()
    page.get_by_role("button").filter(has_text="Shelve").first.click()
    expect(page.get_by_label("Your name")).to_have_count(0)
    page.get_by_label("Reason").fill("Being mended")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_be_hidden()
    body = {"key": "faulty_tag:b", "reason": "Mended", "who": "the plant manager"}
    ok(site.model.post("/warnings/unshelve", body, headers={"Authorization": f"Bearer {key}"}))
    last = ok(site.model.get("/audit"))["audit"][-2:]
    assert [(each["action"], each["who"]) for each in last] == [("shelve", "operator"), ("unshelve", "operator")]


def test_a_person_in_no_group_and_a_sign_in_begun_elsewhere_are_told_why(site, sign_in):
    page = sign_in("visitor")
    expect(page.get_by_text("visitor is in no group that may use this service")).to_be_visible()
    page.goto(f"{site.url}/dashboard/signed-in?state=theirs&code=theirs")
    expect(page.get_by_text("was not begun in this browser")).to_be_visible()


def test_expired_foreign_and_tampered_tokens_are_refused_logged_and_counted(site):
    provider = site.provider
    head, claims, signature = provider.token("viewer").split(".")

    def part(item):
        return base64.urlsafe_b64encode(json.dumps(item).encode()).decode().rstrip("=")

    raised = json.loads(base64.urlsafe_b64decode(claims + "==")) | {"groups": ["engineers"]}
    tokens = [
        provider.token("engineer", exp=time.time() - 120),
        provider.token("engineer", iss="https://elsewhere.example"),
        provider.token("engineer", aud="another-program"),
        provider.token("engineer", RSAKey.generate_key(2048)),
        f"{head}.{part(raised)}.{signature}",
        f"{part({'alg': 'none'})}.{part(raised)}.",
        jwt.encode({"alg": "HS256", "kid": "first"}, raised, OctKey.import_key(provider.key.as_dict()["n"])),
        "not.a.token",
    ]
    for token in tokens:
        refusal(site.server.http.get("/v1/models", headers={"Authorization": f"Bearer {token}"}), 401)
        assert token not in site.server.output
    refusal(httpx.get(f"{site.server.url}/v1/models"), 401)
    assert 'trimtab_refused_sign_ins_total{reason="invalid_token"} 7.0' in site.server.http.get("/metrics").text
    assert site.server.output.count("A sign-in was refused: That token") == len(tokens)


def test_a_key_that_only_sends_decides_nothing_and_expires(site, browser):
    key = trimtab("keys", "create", "historian", "--role", "send", "--expires", "6s", **site.storage).stdout.strip()

    def post(route, body):
        return site.model.post(route, body, headers={"Authorization": f"Bearer {key}"})

    eventually(lambda: post("/labels", {"rows": [{"timestamp": minute(101), "value": 20}]}).is_success)
    for route in ("/labels/1/discard", "/warnings/acknowledge", "/freeze"):
        assert "has send" in refusal(post(route, {"reason": "No", "key": "faulty_tag:b"}), 403)
    page = browser.new_context(ignore_https_errors=True).new_page()
    page.context.add_cookies([{"name": "trimtab_key", "value": key, "url": site.url}])
    page.goto(site.url)
    expect(page.get_by_text("That API key expired on")).to_be_visible()
    assert "expired" in refusal(post("/batches", {"rows": []}), 401)
