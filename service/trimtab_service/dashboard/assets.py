"""The dashboard's files."""

from importlib.resources import files
from pathlib import Path

_STATIC = Path(__file__).parent / "static"
PLOTLY = Path(str(files("plotly"))) / "package_data" / "plotly.min.js"
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'self'",
    "Cache-Control": "no-cache",
}


def asset(name: str) -> Path | None:
    return next((path for path in (PLOTLY, *_STATIC.iterdir()) if path.name == name), None)
