"""Notifications, against a real SMTP server and a webhook on loopback."""

import email
import email.policy
import json
import socket
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests
from aiosmtpd.controller import Controller
from pydantic import SecretStr
from sqlalchemy import select

from tests.support.bench import Bench
from tests.support.processes import trimtab
from tests.support.servers import eventually, free_port
from trimtab_service.core.log.locking import changing
from trimtab_service.core.warnings.outbox import notify, send_next
from trimtab_service.storage import schema
from trimtab_service.times import DAY, MINUTE
from trimtab_service.worker.notifier import Target, notifying, send_round

SECRET = "t0ps3cret"
HOSTILE = "<b>TI</b> *1* [x](http://example.test) <!channel> <@U1> @everyone <at>all</at>\r\nBcc: x@example.test"


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        webhook, self.status, self.received = self, 200, []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), webhook.status
                if status == 200:
                    webhook.received.append(body)
                self.send_response(status)
                self.end_headers()
                self.wfile.write(self.path.encode())

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/{SECRET}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


@pytest.fixture
def webhook():
    with Webhook() as server:
        yield server
        server.shutdown()


def telling(service, *urls, later=0):
    settings = service.settings.model_copy(update={"notify": SecretStr(" ".join(urls))})
    return replace(service, settings=settings, now=lambda: service.now() + later)


def tell(service, bench, problem, opened=True):
    with changing(service, bench.id) as locked:
        notify(
            service,
            locked,
            subject=bench.name,
            severity="warning" if opened else "cleared",
            problem=problem,
            action="Check it.",
        )


@pytest.fixture
def bench(service):
    return Bench(service, {"task": "regression"})


def test_several_workers_send_each_message_once_and_in_order_past_a_target_that_hangs(service, bench, webhook):
    with socket.create_server(("127.0.0.1", 0)) as deaf, ExitStack() as workers:
        service = telling(service, f"json://127.0.0.1:{deaf.getsockname()[1]}?rto=300", webhook.url)
        for _ in range(3):
            workers.enter_context(notifying(service))
        for number in range(10):
            tell(service, bench, f"Problem {number // 2}.", opened=number % 2 == 0)
        eventually(lambda: len(webhook.received) >= 10)
        assert bench.post([{"A": 1}])["predictions"]
        deaf.close()
    assert [each["type"] for each in webhook.received] == ["warning", "success"] * 5
    assert all(f"Problem {number // 2}." in each["message"] for number, each in enumerate(webhook.received))
    assert webhook.received[1]["title"] == f"Trimtab cleared: {bench.name}"


def test_a_refused_message_is_retried_later_and_later_and_no_secret_is_logged_or_stored(
    service, bench, webhook, caplog
):
    target, webhook.status = Target(1, webhook.url), 500
    tell(telling(service, webhook.url), bench, "First.")
    tell(telling(service, webhook.url), bench, "Second.")
    for seconds in (0, 60, 62, 120):
        assert not send_round(telling(service, webhook.url, later=seconds * 10**6), target)
    with service.db.read() as connection:
        waiting = connection.execute(select(schema.outbox).filter_by(model=bench.name).order_by("id")).all()
    assert [row.attempts for row in waiting] == [3, 0]
    ours = [record.getMessage() for record in caplog.records if record.name.startswith("trimtab")]
    assert "500" in ours[0]
    assert SECRET not in f"{ours}{waiting}"

    webhook.status = 200
    while send_round(telling(service, webhook.url, later=10 * MINUTE), target):
        pass
    assert [each["message"].split()[0] for each in webhook.received] == ["First.", "Second."]


def test_a_killed_workers_message_is_taken_over_and_none_waits_for_ever(site):
    service, bench = site.service, Bench(site.service, {"task": "regression"})
    url, sent = f"json://127.0.0.1/{bench.name}", []
    tell(telling(service, url), bench, "First.")
    tell(telling(service, url), bench, "Second.")

    def die(message):
        raise SystemExit

    def take(later):
        return send_next(telling(service, url, later=later), url, lambda message: sent.append(message.body) or True)

    with pytest.raises(SystemExit):
        send_next(telling(service, url), url, die)
    assert not take(MINUTE)
    assert take(10 * MINUTE)
    site.pass_days(10)
    assert take(0)
    assert not take(0)
    assert [body.split()[0] for body in sent] == ["First."]


def test_a_jump_of_the_clock_neither_drops_a_message_nor_puts_it_off(site):
    service = telling(site.service, url := "json://127.0.0.1/jump")
    tell(service, Bench(site.service, {"task": "regression"}), "First.")
    with site.clock_off_by(730 * DAY):
        assert not send_next(service, url, lambda message: False)
    assert send_next(service, url, lambda message: message.body.startswith("First."))


def test_a_message_goes_only_if_its_transaction_commits(service, bench):
    service = telling(service, url := f"json://127.0.0.1/{bench.name}")
    with pytest.raises(ZeroDivisionError), changing(service, bench.id) as locked:
        notify(service, locked, subject=bench.name, severity="warning", problem="Undone.", action="")
        raise ZeroDivisionError
    assert not send_next(service, url, lambda message: True)


class Mailbox(list):
    refused = ("gone@plant.example",)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refused:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append(envelope)
        return "250 OK"

    def of(self, name):
        return [each.content.count(b"Second") + 1 for each in self if f"{name}@plant.example" in each.rcpt_tos]


@contextmanager
def mail_relay():
    mailbox, port = Mailbox(), free_port()
    (server := Controller(mailbox, "127.0.0.1", port, ready_timeout=60)).start()
    try:
        yield mailbox, f"mailto://127.0.0.1:{port}?from=trimtab@plant.example"
    finally:
        server.stop()


@pytest.mark.parametrize(
    "address",
    [
        "{relay}&to=shift@plant.example,gone@plant.example,lab@plant.example",
        "{relay}&to=shift@plant.example&cc=gone@plant.example&bcc=lab@plant.example",
        "{relay}&to=gone@plant.example,{relay}&to=shift@plant.example,lab@plant.example",
    ],
)
def test_a_dead_recipient_costs_the_others_nothing_and_gets_its_own_later(service, bench, address, monkeypatch):
    monkeypatch.setattr("apprise.plugins.email.NotifyEmail.request_rate_per_sec", 0)
    with mail_relay() as (mailbox, relay):
        target = Target(1, address.format(relay=relay))
        for problem in ("First.", "Second."):
            tell(telling(service, target.url), bench, problem)
        for minutes in (0, 0, 6, 12):
            send_round(telling(service, target.url, later=minutes * MINUTE), target)
        assert [mailbox.of(name) for name in ("shift", "lab", "gone")] == [[1, 2], [1, 2], []]
        mailbox.refused = ()
        while send_round(telling(service, target.url, later=20 * MINUTE), target):
            pass
        assert [mailbox.of(name) for name in ("shift", "lab", "gone")] == [[1, 2]] * 3


def test_a_mail_arrives_with_a_tags_name_as_text():
    with mail_relay() as (mailbox, relay):
        (recipient,) = Target(1, f"{relay}&to=shift@plant.example").recipients
        assert recipient.send("warning", "Trimtab warning: c4", f"{HOSTILE} reads 0 °C.") is None
    (envelope,) = mailbox
    mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
    assert (envelope.rcpt_tos, mail["Subject"], mail["Bcc"]) == (["shift@plant.example"], "Trimtab warning: c4", None)
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().startswith("<b>TI</b> *1*")
    assert "°C" in mail.get_content()


@pytest.mark.parametrize(
    "url",
    [
        "https://hooks.slack.com/services/T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "https://prod-1.westeurope.logic.azure.com:443/workflows/1a2b/triggers/manual/paths/invoke?api-version=2016-06-01&sig=abc",
    ],
    ids=["Slack", "Teams"],
)
def test_a_tags_name_mentions_nobody_in_a_chat(url, monkeypatch):
    posted = []

    def send(adapter, request, **_):
        posted.append(json.dumps(json.loads(request.body), ensure_ascii=False))
        reply = requests.Response()
        reply.status_code, reply._content = 200, b"ok"
        return reply

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    assert Target(1, url).recipients[0].send("warning", "Trimtab warning: c4", HOSTILE) is None
    (body,) = posted
    assert "TI" in body
    assert [mark for mark in ("<!channel>", "<@U1>", "@everyone", "<at>") if mark in body] == []
    assert "[x](http" not in body or '"mrkdwn": false' in body


def test_the_test_command_says_which_target_failed_without_its_secret(webhook):
    dead = f"json://user:{SECRET}@127.0.0.1:{free_port()}/{SECRET}"
    done = trimtab("notify-test", check=False, notify=f"{webhook.url} {dead}")
    assert done.returncode == 1
    first, second = done.stdout.splitlines()
    assert first == "Target 1 of TRIMTAB_NOTIFY (json) took the message."
    assert second.startswith("Target 2 of TRIMTAB_NOTIFY (json) FAILED")
    assert webhook.received[0]["title"] == "Trimtab test"
    mistyped = trimtab("serve", "--port", 0, check=False, notify=f"jsn://{SECRET}")
    assert "Target 1 of TRIMTAB_NOTIFY is not an address" in mistyped.stderr
    assert done.stderr == ""
    assert SECRET not in done.stdout + mistyped.stderr
