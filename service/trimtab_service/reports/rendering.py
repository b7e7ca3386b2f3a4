"""The templates. Whatever goes into one is escaped, so users' text stays text."""

import orjson
from jinja2 import Environment, PackageLoader, StrictUndefined


def _json(value: object, **_options: object) -> str:
    """For `tojson`, which then makes it safe inside a script element. NaN becomes null, which a browser can parse."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode()


_TEMPLATES = Environment(
    loader=PackageLoader("trimtab_service.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["spelled"] = format
_TEMPLATES.policies["json.dumps_function"] = _json


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)
