"""`trimtab connect`: readings and lab results from the plant, and predictions back."""

import logging
import signal
import threading
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from trimtab.base.errors import ConfigError
from trimtab_service.cli.options import Port, messages


def connect(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The sources and sinks, as TOML.")],
    check: Annotated[bool, typer.Option("--check", help="Try every source and sink, and move nothing.")] = False,
    once: Annotated[bool, typer.Option("--once", help="Catch up, and exit.")] = False,
    browse: Annotated[str | None, typer.Option(metavar="SOURCE", help="List an OPC UA source's tags.")] = None,
) -> None:
    """Feed a running service from OPC UA, PI, SQL or a folder, and write its predictions back."""
    from trimtab_service.connectors.connector import Connector
    from trimtab_service.connectors.file import load
    from trimtab_service.connectors.report import serve_metrics
    from trimtab_service.connectors.secrets import redacted
    from trimtab_service.connectors.settings import OpcUaSettings

    loaded = load(file)
    if browse is not None:
        from trimtab_service.connectors.opcua.browse import tag_lines

        server = next((each for each in loaded.sources if each.name == browse), None)
        if not isinstance(server, OpcUaSettings):
            raise ConfigError(f"{file.name} has no OPC UA source called {browse!r}.")
        for line in tag_lines(server, loaded.state):
            typer.echo(line)
        return

    _configure_logs("info")
    with Connector(loaded, once=once, trial=check) as connector:
        if check:
            outcomes = []
            for report, works, found in connector.check():
                typer.echo(f"{'ok' if works else 'FAILED':6}  {report}: {redacted(found)}")
                outcomes.append(works)
            raise typer.Exit(0 if all(outcomes) else 1)
        if loaded.general.metrics and not once:
            serve_metrics(loaded.general.metrics, connector.reports)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: connector.stop.set())
        connector.run()
    for report in connector.reports:
        aside = f", {report.set_aside:,} set aside" if report.set_aside else ""
        failure = "".join(f" FAILED: {message}" for message in report.failures.values())
        typer.echo(f"{report}: {report.count:,} {report.unit}{aside}.{failure}")
    if once and (connector.stop.is_set() or any(report.failures for report in connector.reports)):
        raise typer.Exit(1)


def demo_opcua(port: Port = None) -> None:
    """Serve a simulated plant over OPC UA, with lab files in a folder, and connect it to a soft sensor."""
    from trimtab_service.api.server import serve
    from trimtab_service.connectors.errors import require_extra
    from trimtab_service.settings import Settings, load_service_settings

    require_extra("asyncua", "opcua")
    from trimtab_service.demo.connected import run_connected_plant

    _configure_logs("warning")
    with TemporaryDirectory(prefix="trimtab-demo-", ignore_cleanup_errors=True) as name:
        folder, port = Path(name), load_service_settings(port=port).port

        def start_plant(url: str) -> None:
            threading.Thread(target=run_connected_plant, args=(url, folder, typer.echo), daemon=True).start()

        # Of the environment only the port counts, so that the demo can never write to a real service's database.
        serve(Settings.model_construct(data_dir=folder / "data", port=port, log_level="warning"), start_plant)


def _configure_logs(level: str) -> None:
    """Plain lines for a person, and the service's JSON for a log collector."""
    from trimtab_service.logs import configure_logs

    configure_logs(level)
    if messages.is_terminal:
        logging.getLogger().handlers[0].setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
