"""Installs Trimtab in three ways, and runs the demo from each, outside the checkout.

    python -m benchmarks.installs [PYTHON...]

Each install gets a new virtual environment, so Numba has compiled nothing yet. What is installed is the last commit.
"""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.common import print_table

CHECKOUT = Path(__file__).resolve().parents[1]
WAYS = ("wheel", "git", "offline")
PATIENCE_SECONDS = 600
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("TRIMTAB_", "NUMBA_", "PYTHON"))
}


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), env=ENVIRONMENT, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(done.args)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def install(python: str, way: str, folder: Path) -> Path:
    """The `trimtab` command of a new environment, installed as docs/install.md says."""
    source, wheels = folder / "source", folder / "wheels"
    scripts = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
    run("git", "clone", "--quiet", CHECKOUT, source)
    run(python, "-m", "venv", scripts.parent)
    pip, pins = (scripts / "python", "-m", "pip"), ("--constraint", source / "constraints.txt")
    if way == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", wheels, source)
        run(*pip, "install", *pins, *wheels.iterdir())
    elif way == "git":
        # Without the pins, so that the newest dependencies are tried too.
        run(*pip, "install", f"git+{source.as_uri()}")
    else:
        run(*pip, "wheel", *pins, "--wheel-dir", wheels, source)
        run(*pip, "--isolated", "install", "--no-index", "--find-links", wheels, "trimtab")
    return scripts / "trimtab"


def time_demo(trimtab: Path, folder: Path) -> list[float]:
    """The seconds from its start until it serves, until all its models have a version, and until its history is in."""
    log, started = folder / "demo.log", time.monotonic()
    with log.open("w") as output:
        command = [trimtab, "demo", "--port", "0"]
        demo = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=output, stderr=subprocess.STDOUT)

    def wait_until(reached: Callable[[], object]) -> float:
        while not reached():
            if demo.poll() is not None or time.monotonic() - started > PATIENCE_SECONDS:
                raise SystemExit(f"The demo did not get going:\n{log.read_text()}")
            time.sleep(0.25)
        return time.monotonic() - started

    def get(path: str) -> httpx.Response:
        return http.get(re.findall(r"http://[\d.:]+", log.read_text())[0] + path).raise_for_status()

    try:
        with httpx.Client(timeout=60) as http:
            seconds = [
                wait_until(lambda: "Dashboard" in log.read_text()),
                wait_until(lambda: sum(model["version"] > 0 for model in get("/v1/models").json()["models"]) == 3),
                wait_until(lambda: "The history is loaded" in log.read_text()),
            ]
            for page in ("/", "/docs"):
                for asset in re.findall(r'(?:src|href)="(?!data:|#|http)([^"]+)"', get(page).text):
                    get(f"/{asset.lstrip('/')}")
            get("/metrics")
        return seconds
    finally:
        demo.terminate()
        demo.wait()


def check(python: str, way: str) -> list[object]:
    with TemporaryDirectory(prefix="trimtab-install-") as name:
        trimtab = install(python, way, Path(name))
        seconds = time_demo(trimtab, Path(name))
    return [run(python, "--version").split()[1], way, *(f"{figure:.0f}" for figure in seconds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="*", default=[sys.executable], metavar="PYTHON")
    parser.add_argument("--way", choices=WAYS, action="append")
    arguments = parser.parse_args()
    print_table(
        "Seconds from the first start of `trimtab demo`",
        ["Python", "Install", "Serving", "Three models have versions", "History loaded"],
        (check(python, way) for python in arguments.pythons for way in arguments.way or WAYS),
    )


if __name__ == "__main__":
    main()
