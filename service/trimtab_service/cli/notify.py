"""`trimtab notify-test`."""

import typer

from trimtab.base.errors import ConfigError


def notify_test() -> None:
    """Send a test message to each target in TRIMTAB_NOTIFY, and say which took it."""
    from trimtab_service.logs import configure_logs
    from trimtab_service.settings import load_service_settings
    from trimtab_service.worker.notifier import targets

    configure_logs("warning")
    if not (known := targets(load_service_settings())):
        raise ConfigError("TRIMTAB_NOTIFY is not set. Give it addresses such as mailtos://..., separated by spaces.")
    failed = False
    for target in known:
        reason = target.send("test", "Trimtab test", "This is a test. Warnings about your models will come this way.")
        typer.echo(f"{target} took the message." if reason is None else f"{target} FAILED. {reason}")
        failed |= reason is not None
    raise typer.Exit(int(failed))
