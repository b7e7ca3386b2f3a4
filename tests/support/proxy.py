"""nginx, ending TLS in front of a service."""

import ssl
import subprocess
from contextlib import contextmanager

import httpx

from tests.support.servers import eventually, program

_NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
    ssl_certificate certificate.pem;
    ssl_certificate_key key.pem;
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_set_header X-Forwarded-Proto $scheme;
    proxy_set_header Upgrade $http_upgrade;
    proxy_set_header Connection upgrade;
    {servers}
}}
"""
_SERVER = "server {{ listen 127.0.0.1:{port} ssl; location / {{ proxy_bind {source}; proxy_pass {url}; }} }}"


@contextmanager
def behind_nginx(folder, url, ports):
    """`ports` are by the address from which it passes a request on. Gives what trusts its certificate."""
    nginx = program("nginx", "/usr/sbin")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    request += " -keyout key.pem -out certificate.pem"
    subprocess.run([program("openssl"), *request.split()], cwd=folder, check=True, capture_output=True)
    servers = (_SERVER.format(port=port, source=source, url=url) for source, port in ports.items())
    (folder / "nginx.conf").write_text(_NGINX.format(servers="\n".join(servers)))
    tls, health = (
        ssl.create_default_context(cafile=folder / "certificate.pem"),
        f"https://127.0.0.1:{min(ports.values())}/healthz",
    )
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            eventually(lambda: httpx.get(health, verify=tls).is_success, ignoring=httpx.TransportError)
            yield tls
        finally:
            process.kill()
