"""Replies are typed dicts, which cost nothing to build, and from which the OpenAPI document is made."""

from typing import TypeVar

from pydantic import ConfigDict, GetPydanticSchema, with_config

from trimtab.base import errors

_Shape = TypeVar("_Shape", bound=type)


def documented(shape: _Shape) -> _Shape:
    """Puts the docstrings of its fields into the document. Nothing is built until that is asked for, which saves a
    second at each start.
    """
    return with_config(ConfigDict(use_attribute_docstrings=True, defer_build=True))(shape)


def described_as(kind: object) -> GetPydanticSchema:
    """For a value of the library's, whose own type the document cannot be made from."""
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(kind))


NoticeList = list[errors.Notice]
Place = str | int | None
"""An ISO time, or for a feed without times a row number."""
