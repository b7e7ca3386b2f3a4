"""`trimtab demo`: the service, fed by a simulated plant."""

import threading
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from pydantic import SecretStr

from trimtab.base.errors import TrimtabError
from trimtab_service.cli.options import Port, messages, progress_bar

_WELCOME = """\
This plant is simulated: a reactor whose catalyst ages, with a feed change, a drifting thermocouple,
and a lab that has stopped grading the product. Nothing is kept when you stop the demo with Ctrl-C.

  Dashboard  {url}/
  API        {url}/docs
  Metrics    {url}/metrics
"""
_LIVE = """\
The history is loaded. A new row now comes every two seconds.
Watch {model}: within a minute, its sensor {tag} fails for a minute and a half, while the lab is away.

The first page is the operators' board. On the page of {model}, the trend ends in a forecast, and dragging
across it says why it moved. Its tabs Validation, What if and Sampling answer the other questions."""
_is_live = threading.Event()


def demo(port: Port = None) -> None:
    """Serve three models on a simulated plant, to see what Trimtab does."""
    from trimtab_service.api.server import serve
    from trimtab_service.demo.inbox import open_inbox
    from trimtab_service.logs import configure_logs
    from trimtab_service.settings import Settings, load_service_settings

    configure_logs("warning")
    with TemporaryDirectory(prefix="trimtab-demo-", ignore_cleanup_errors=True) as folder:
        # Of the environment only the port counts, so that the demo can never write to a real service's database.
        port = load_service_settings(port=port).port
        notify = SecretStr(open_inbox(_show_notification))
        settings = Settings.model_construct(data_dir=Path(folder), port=port, log_level="warning", notify=notify)
        serve(settings, lambda url: threading.Thread(target=_feed, args=(url,), daemon=True).start())


def _show_notification(title: str, message: str) -> None:
    from trimtab_service.demo.feeder import SOFT_SENSOR

    if _is_live.is_set() and title.endswith(SOFT_SENSOR):
        typer.echo(f"\nNotification: {title}\n{message}")


def _feed(url: str) -> None:
    from trimtab_service.client import Client
    from trimtab_service.demo.feeder import FAILING_TAG, SOFT_SENSOR, Feeder

    typer.echo(_WELCOME.format(url=url))
    feeder = Feeder(Client(url))
    try:
        with progress_bar("Loading three hours of history") as progress:
            feeder.load_history(progress)
        typer.echo(_LIVE.format(tag=FAILING_TAG, model=SOFT_SENSOR))
        _is_live.set()
        feeder.follow_the_clock()
    except TrimtabError as error:
        messages.print(f"The simulated plant has stopped: {error}", markup=False)
