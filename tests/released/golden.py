"""What has been released, one name to a line in `names/`. At a release, add its names: `make pin-names`.

A line must stay true, so adding never takes one away. One that is given up goes by hand, and into the changelog.
A line `X requires Y` works the other way round: it may go,
 but something that is already released may not get a new one.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.released import from_http, from_python
from tests.stored.loading import expectations, load_sqlite
from tests.stored.over_http import opened
from trimtab_service.core.upgrade.finishing import upgrade

_NAMES = Path(__file__).parent / "names"
_SITUATIONS = Path(__file__).parents[1] / "stored/situations/format-1/sqlite.db.xz"
_REQUIRES = " requires "
KINDS = ("routes", "replies", "metrics", "configuration", "commands", "python")


def present_names():
    with TemporaryDirectory() as folder:
        settings = load_sqlite(_SITUATIONS, Path(folder))
        with opened(expectations(_SITUATIONS)["now"], **settings) as site:
            upgrade(site.service, lambda *_: None)
            return {
                "routes": set(from_http.routes(site)),
                "replies": set(from_http.reply_fields(site)),
                "metrics": set(from_http.metrics(site)),
                "configuration": {
                    *from_http.configuration_keys(site),
                    *from_python.algorithm_names(),
                    *from_python.environment_names(),
                },
                "commands": set(from_python.command_names()),
                "python": set(from_python.python_names()),
            }


def released_names(kind):
    file = _NAMES / f"{kind}.txt"
    return set(file.read_text("utf-8").splitlines()) if file.exists() else set()


def breaks(released, present):
    gone = [f"No longer true: {line}" for line in released - present if _REQUIRES not in line]
    demands = [line for line in present - released if _REQUIRES in line and line.partition(_REQUIRES)[0] in released]
    return sorted([*gone, *(f"New, and without a default: {line}" for line in demands)])


def add_present_names():
    for kind, present in present_names().items():
        released = released_names(kind)
        if found := breaks(released, present):
            raise SystemExit("\n".join(found))
        (_NAMES / f"{kind}.txt").write_text("".join(f"{line}\n" for line in sorted(present)), "utf-8")
        print(f"{kind}: {len(present - released)} added, {len(present)} in all")


if __name__ == "__main__":
    add_present_names()
