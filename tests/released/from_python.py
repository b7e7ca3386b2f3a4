"""The names that a program or a shell script uses."""

import inspect
import re
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints, is_typeddict

import numpy as np
from typer.main import get_command

import trimtab
from tests.released.from_http import field_names
from trimtab.algorithms.registry import _OURS, GROUP, algorithm_class
from trimtab.learners.registry import LEARNERS
from trimtab_service.cli.main import app
from trimtab_service.settings import Settings

_PUBLIC_MODULES = ("trimtab", "trimtab.estimators.river", "trimtab.estimators.sklearn", "trimtab_service.client")
_ROOT = Path(__file__).parents[2]


def _ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] in ("trimtab", "trimtab_service")


def argument_names(function, path):
    yield f"{path}()"
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            yield f"{path}() takes any {argument.kind.description} arguments"
            continue
        if argument.kind != argument.POSITIONAL_ONLY:
            yield f"{path}() takes {argument.name}"
        if argument.kind != argument.KEYWORD_ONLY:
            yield f"{path}() takes {argument.name} at {position}"
        if argument.default is argument.empty:
            yield f"{path}() requires {argument.name}"


def _member_names(cls, path):
    yield from (f"{path} is a {base.__name__}" for base in cls.__mro__[1:] if _ours(base) and base in _exported())
    yield from (f"{path} requires {name}" for name in getattr(cls, "__abstractmethods__", ()))
    for base in filter(_ours, cls.__mro__):
        for name in {*vars(base), *inspect.get_annotations(base)}:
            if not name.startswith("_") or name in ("__enter__", "__exit__"):
                yield f"{path}.{name}"
                if inspect.isfunction(member := inspect.getattr_static(cls, name, None)) and _ours(member):
                    yield from argument_names(member, f"{path}.{name}")


def _exported():
    return [getattr(module, name) for module in map(import_module, _PUBLIC_MODULES) for name in module.__all__]


def python_names():
    """Of a class's members, only those that the manual shows."""
    manual = "".join(file.read_text("utf-8") for file in (_ROOT / "README.md", *_ROOT.glob("docs/*.md")))
    shown = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))))
    yield from (line for line in _public_names() if _last_name(line) in shown)
    yield f"entry point group {GROUP}"
    yield from _summary_fields()


def _last_name(line):
    return line.split()[0].removesuffix("()").rpartition(".")[2]


def _public_names():
    for module in map(import_module, _PUBLIC_MODULES):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            yield path
            if inspect.isfunction(thing):
                yield from argument_names(thing, path)
                if _ours(result := get_type_hints(thing).get("return")) and result not in _exported():
                    yield from _member_names(result, f"{path}()")
            elif inspect.isclass(thing):
                yield from _member_names(thing, path)
                # Only Trimtab makes a Backtest.
                if not is_typeddict(thing) and thing is not trimtab.Backtest and _ours(thing.__init__):
                    yield from argument_names(thing, path)


def _summary_fields():
    """These objects are also what `backtest --json` and `compare --json` print."""
    x = np.random.default_rng(0).normal(size=(200, 2))
    for task, algorithm, y in (("regression", "sable", x.sum(axis=1)), ("classification", "dwm", x[:, 0] > 0)):
        config, table = {"task": task, "algorithm": algorithm}, trimtab.Table(("a", "b"), x, targets=y.tolist())
        yield from field_names(trimtab.backtest(config, table).summary(), f"backtest {task} summary")
    yield from field_names(
        trimtab.compare(config, {"file": table}, ["custom", "xvselect"]).summary(), "compare summary"
    )


def algorithm_names():
    """The values of `algorithm`, `learner` and `strategy`, and the keys of `params`."""
    yield from (f"learner {name}" for name in LEARNERS)
    for name in _OURS:
        cls = algorithm_class(name)
        yield f"algorithm {name}"
        yield from (f"algorithm {name} has the param {param}" for param in cls.Params.model_fields)


def command_names(command=None, path="trimtab"):
    command = command or get_command(app)
    yield path
    for position, argument in enumerate(item for item in command.params if item.param_type_name == "argument"):
        yield f"{path} takes argument {position}"
        if argument.required:
            yield f"{path} requires argument {position}"
    for option in (item for item in command.params if item.param_type_name == "option"):
        yield from (f"{path} {flag}" for flag in (*option.opts, *option.secondary_opts))
        if get_origin(annotation := option.type_descriptor.annotation) is Literal:
            yield from (f"{path} {option.opts[0]} accepts {choice}" for choice in get_args(annotation))
        if option.envvar:
            yield f"{path} reads {option.envvar}"
        if option.required:
            yield f"{path} requires {option.opts[0]}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from command_names(subcommand, f"{path} {name}")


def environment_names():
    return (f"{Settings.model_config['env_prefix']}{name}".upper() for name in Settings.model_fields)
