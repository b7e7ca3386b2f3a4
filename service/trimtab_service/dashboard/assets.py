"""The dashboard's files."""

from importlib.resources import files
from pathlib import Path

STATIC = Path(__file__).parent / "static"
PLOTLY = Path(str(files("plotly"))) / "package_data" / "plotly.min.js"
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'self'",
    "Cache-Control": "no-cache",
}
# Not left to `mimetypes`: on Windows that asks the registry, which may call a script text, and browsers then refuse it.
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def asset(name: str) -> Path | None:
    return next((path for path in (PLOTLY, *STATIC.iterdir()) if path.name == name), None)
