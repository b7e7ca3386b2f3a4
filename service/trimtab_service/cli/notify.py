"""`trimtab notify-test`."""

import typer

from trimtab.base.errors import ConfigError


def notify_test() -> None:
    """Send a test message to each recipient in TRIMTAB_NOTIFY, and say which took it."""
    from trimtab_service.logs import configure_logs
    from trimtab_service.settings import load_service_settings
    from trimtab_service.worker.notifier import targets

    configure_logs("warning")
    if not (known := targets(load_service_settings())):
        raise ConfigError("TRIMTAB_NOTIFY is not set. Give it addresses such as mailtos://..., separated by spaces.")
    failed = False
    for recipient in (recipient for target in known for recipient in target.recipients):
        reason = recipient.send("test", "Trimtab test", "This is a test. Warnings about your models come this way.")
        typer.echo(f"{recipient} took the message." if reason is None else f"{recipient} FAILED. {reason}")
        failed |= reason is not None
    raise typer.Exit(int(failed))
