"""The OpenAPI document. Routes read their own bodies, so those are described here."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from trimtab_service.api import problems, schemas
from trimtab_service.api.sending import SENDER_PARAMETERS

_REFERENCE = "#/components/schemas/{model}"
_bodies: list[type[BaseModel]] = []
"""Every shape that a route refers to. Routes read their bodies themselves, so FastAPI does not know them."""
_CELL = {"type": ["number", "string", "boolean", "null"]}
_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def _examples(**values: object) -> dict[str, Any]:
    return {name: {"summary": name.replace("_", " "), "value": value} for name, value in values.items()}


def _body(content: dict[str, Any], description: str = "") -> dict[str, Any]:
    return {"requestBody": {"required": True, "description": description, "content": content}}


def json_body(shape: type[BaseModel] | None, **examples: object) -> dict[str, Any]:
    if shape is not None and shape not in _bodies:
        _bodies.append(shape)
    schema = {"$ref": _REFERENCE.format(model=shape.__name__)} if shape else {"type": "object"}
    return _body({"application/json": {"schema": schema, "examples": _examples(**examples)}})


def _list_of(items: object) -> dict[str, Any]:
    return {"type": "array", "items": items, "minItems": 1}


def _object(*required: str, **properties: object) -> dict[str, Any]:
    return {"type": "object", "required": list(required), "properties": {"batch_id": {"type": "string"}, **properties}}


FILE_BODY = _body(_FILE)
_BATCH_ID = {
    "name": "batch_id",
    "in": "query",
    "required": False,
    "description": "For a file, which has no place for one.",
    "schema": {"type": "string"},
}
_ROWS = _object("rows", rows=_list_of({"type": "object", "additionalProperties": _CELL}))
BATCH_BODY = _body(
    {
        "application/json": {
            "schema": {
                "anyOf": [
                    _ROWS,
                    _object("columns", "data", columns=_list_of({"type": "string"}), data=_list_of(_list_of(_CELL))),
                ]
            },
            "examples": _examples(
                rows={
                    "batch_id": "first",
                    "rows": [
                        {"timestamp": "2025-03-04T05:00:00Z", "TI104": 148.2, "FC017": 241.5},
                        {"timestamp": "2025-03-04T05:01:00Z", "TI104": 148.4, "FC017": 240.9},
                    ],
                },
                columns={"columns": ["timestamp", "TI104", "FC017"], "data": [["2025-03-04T05:02:00Z", 148.1, 242.0]]},
            ),
        },
        "text/csv": {
            "schema": {"type": "string"},
            "example": "timestamp,TI104,FC017\n2025-03-04T05:03:00Z,148.3,241\n",
        },
        **_FILE,
    },
    "JSON, or a historian's export as it is. The format is found from the bytes, whatever the Content-Type.",
) | {"parameters": [_BATCH_ID, *SENDER_PARAMETERS["parameters"]]}
LABELS_BODY = (
    _body(
        {
            "application/json": {
                "schema": {"anyOf": [_ROWS, _object("batch_id", "values", values=_list_of(_CELL))]},
                "examples": _examples(
                    by_time={"rows": [{"timestamp": "2025-03-04T05:01:00Z", "value": 0.82, "sample_id": "S-1041"}]},
                    by_row={"rows": [{"row": 2, "value": 0.79}]},
                    by_batch={"batch_id": "first", "values": [0.81, None]},
                ),
            },
            "text/csv": {
                "schema": {"type": "string"},
                "example": "sample_id,sampled_at,result\nS-1042,2025-03-04T05:03:00Z,0.8\n",
            },
            **_FILE,
        },
        "JSON, or the lab's export as it is. A null value withdraws a label.",
    )
    | SENDER_PARAMETERS
)


def describe(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    _, bodies = models_json_schema([(shape, "validation") for shape in _bodies], ref_template=_REFERENCE)
    components = document["components"]
    components["schemas"] |= {**bodies["$defs"], "Problem": TypeAdapter(schemas.Problem).json_schema()}
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"key": []}, {}]
    problem = {"content": {problems.MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}}
    for name in ("HTTPValidationError", "ValidationError"):
        del components["schemas"][name]
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["4XX"] = {"description": "Refused; `detail` says why.", **problem}
            operation["responses"]["503"] = {"description": "Try again after Retry-After seconds.", **problem}
    return document
