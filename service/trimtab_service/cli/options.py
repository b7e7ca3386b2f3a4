"""What several commands share: settings, input files, warnings and progress."""

import codecs
import copy
import json
import math
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from trimtab.base.compiling import told_of_compiling
from trimtab.base.config import ModelConfig, validated
from trimtab.base.config.changes import layered
from trimtab.base.errors import ConfigError, InputError, Notice, Warnings
from trimtab.base.readings import LabResult, Readings
from trimtab_service.ingest.data import FileBytes
from trimtab_service.ingest.memory import LayoutMemory

messages = Console(stderr=True, highlight=False, soft_wrap=True)

DataFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An export: CSV, Excel, Parquet or JSON.")]
LabFile = Annotated[Path | None, typer.Option("--lab", exists=True, dir_okay=False, help="A file of lab results.")]
LabelFirst = Annotated[int | None, typer.Option(min=0, help="Reveal only the first N rows' labels.")]
LabelEvery = Annotated[int | None, typer.Option(min=1, help="Reveal only every K-th row's label.")]
LabelDelay = Annotated[int, typer.Option(min=0, help="Reveal each label this many rows late.")]
LabelBatch = Annotated[int | None, typer.Option(min=1, help="Reveal a target column N rows at a time.")]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", exists=True, dir_okay=False, help="A model configuration, as JSON or TOML.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as input.interval=1m.")
]

DataDir = Annotated[
    Path | None, typer.Option(file_okay=False, help="The folder of the SQLite database.", show_default="trimtab-data")
]
Port = Annotated[int | None, typer.Option(min=0, max=65535, help="0 takes any free port.", show_default="8000")]
Url = Annotated[str, typer.Option(envvar="TRIMTAB_URL", help="The service. A key is read from TRIMTAB_API_KEY.")]
DEFAULT_URL = "http://127.0.0.1:8000"

# `--set target=4711` names a tag, although 4711 is valid JSON.
_TEXT_KEYS = {"target", "units", "labels.analysis", "labels.sample_point", "labels.dead_time", "labels.window"}


def read_settings(file: Path) -> dict[str, Any]:
    """JSON, or by its name TOML. TOML has no null, so there `inf` and `-inf` leave a side of a range open."""
    try:
        data = file.read_bytes()
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
        given = tomllib.loads(text, parse_float=_open_side) if file.suffix.lower() == ".toml" else json.loads(text)
    except UnicodeDecodeError:
        raise ConfigError(f"{file.name} cannot be read as a configuration. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file.name} cannot be read as a configuration: {error}") from None
    if not isinstance(given, dict):
        raise ConfigError(f'{file.name} must hold one object, such as {{"task": "regression"}}.')
    return given


def _open_side(text: str) -> float | None:
    if math.isnan(number := float(text)):
        raise ValueError("nan is no setting")
    return None if math.isinf(number) else number


def load_settings(
    file: Path | None, settings: Sequence[str] | None, base: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """`base`, with a configuration file on top, and `--set` on top of that. It is not yet validated."""
    given: Any = copy.deepcopy(layered(base or {}, {} if file is None else read_settings(file)))
    for setting in settings or ():
        key, equals, text = setting.partition("=")
        if not equals:
            raise ConfigError(f"--set takes KEY=VALUE, as in --set task=regression, not {setting!r}.")
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            value = text
        *sections, name = key.strip().split(".", 2 if not key.startswith("params.") else 1)
        place = given
        for section in sections:
            place = place.setdefault(section, {})
            if not isinstance(place, dict):
                raise ConfigError(f"{key}: {section} is a single value, and has no keys.")
        place[name] = text if (key in _TEXT_KEYS or ".columns." in key) and type(value) in (int, float) else value
    return dict(given)


def load_config(
    file: Path | None, settings: Sequence[str] | None, defaults: Mapping[str, Any] | None = None
) -> ModelConfig:
    given = {**(defaults or {}), **load_settings(file, settings)}
    if "task" not in given:
        raise ConfigError("Say what to predict: --set task=regression (a number) or --set task=classification.")
    return validated(ModelConfig, given)


def print_warnings(notices: Iterable[Notice]) -> None:
    for notice in notices:
        times = f" (×{notice['count']:,})" if notice["count"] > 1 else ""
        messages.print(f"[yellow]Warning:[/] {escape(notice['message'])}{times}")


@contextmanager
def _reading(path: Path, collected: Warnings | None) -> Iterator[Warnings]:
    warnings = Warnings()
    try:
        yield warnings
    except InputError as error:
        raise type(error)(f"{path.name}: {error}", setting=error.setting) from None
    print_warnings(warnings.as_list())
    if collected is not None:
        for notice in warnings.as_list():
            collected.add(**notice)


def read_file(path: Path, config: ModelConfig, memory: LayoutMemory, warnings: Warnings | None = None) -> Readings:
    """Its warnings are printed, and added to `warnings`. It shares `memory` with its lab file, as a feed does."""
    from trimtab_service.ingest.batches import read_batch

    with _reading(path, warnings) as own:
        return read_batch(FileBytes.of(path), config, own, memory=memory).readings


def warn_if_swapped(file: Path, lab: Path | None, config: ModelConfig) -> None:
    """Before they are read, because it explains whatever else is then said of them."""
    from trimtab_service.ingest.swapped import SWAPPED, seem_swapped

    if lab is not None and seem_swapped(FileBytes.of(file), FileBytes.of(lab), config):
        print_warnings([Notice(code="files_swapped", message=f"{SWAPPED} Give the lab's file after --lab.", count=1)])


def read_lab_file(
    path: Path | None, config: ModelConfig, memory: LayoutMemory, warnings: Warnings | None = None
) -> list[LabResult]:
    from trimtab_service.ingest.labels import read_labels

    if path is None:
        return []
    with _reading(path, warnings) as own:
        return read_labels(path.read_bytes(), config, own, memory=memory).results


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=messages, transient=True, disable=not messages.is_terminal) as bar:
        task = bar.add_task(escape(description), total=None)
        with told_of_compiling(messages.print):
            yield lambda done, total: bar.update(task, completed=done, total=total)
