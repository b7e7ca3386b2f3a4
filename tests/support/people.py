"""A real OpenID Connect provider, and signing in through it."""

import json
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.servers import eventually, free_port, program

_FOLDER = Path(__file__).parent / "oidc_provider"


class Provider:
    def __init__(self):
        self.port, self.key = free_port(), RSAKey.generate_key(2048, {"kid": "first"})
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {
            "oidc_issuer": self.url,
            "oidc_client_id": "trimtab",
            "oidc_client_secret": "only-for-these-tests",
            "oidc_roles": "engineers=admin; approvers=admin; operators=operate; viewers=read",
        }

    @contextmanager
    def running(self, folder, service_url):
        node = program("node")
        if not (_FOLDER / "node_modules").exists():
            pytest.skip("needs `make oidc-provider`")
        (folder / "provider-key.json").write_text(json.dumps(self.key.as_dict(private=True)))
        arguments = [str(self.port), folder / "provider-key.json", f"{service_url}/dashboard/signed-in"]
        with subprocess.Popen([node, _FOLDER / "server.js", *arguments], stderr=subprocess.DEVNULL) as process:
            try:
                eventually(lambda: httpx.get(f"{self.url}/jwks").is_success, ignoring=httpx.TransportError)
                yield self
            finally:
                process.kill()

    def token(self, login, key=None, **claims):
        """As the provider would sign it."""
        usual = {"iss": self.url, "aud": "trimtab", "sub": login, "exp": time.time() + 600, "groups": [f"{login}s"]}
        return jwt.encode({"alg": "RS256", "kid": "first"}, usual | claims, key or self.key)


def key_of(service_url, login):
    """Sign in as a browser would, and ask for a key for commands."""
    with httpx.Client(base_url=service_url, follow_redirects=True) as browser:
        page = browser.get("/dashboard/sign-in")
        for form in ({"prompt": "login", "login": login, "password": "any"}, {"prompt": "consent"}):
            page = browser.post(page.url, data=form)
        return browser.post("/dashboard/session/key").raise_for_status().json()["key"]
