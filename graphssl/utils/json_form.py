"""Dataclasses as JSON values, and back."""

from functools import cache
from typing import Any, TypeVar, cast

from pydantic import TypeAdapter

T = TypeVar("T")


def to_json(instance: Any) -> Any:
    """A dataclass as plain values."""
    return _adapter(cast(type, type(instance))).dump_python(instance, warnings=False)


def from_json(kind: type[T], values: Any) -> T:
    """The dataclass that `to_json` gave these values for."""
    return _adapter(cast(type, kind)).validate_python(values)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
