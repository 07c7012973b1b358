"""A constructor's arguments as settings: their names, defaults and help, and checks by their annotations."""

import inspect
import json
import operator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cache, cached_property, reduce
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import docstring_parser
import yaml
from pydantic import Field, TypeAdapter, ValidationError

from graphssl.utils.errors import GraphSSLError

Count = Annotated[int, Field(gt=0, lt=2**53)]
Whole = Annotated[int, Field(ge=0, lt=2**53)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]

REQUIRED = inspect.Parameter.empty
_WORDS = {"true": True, "false": False, "null": None}


class Is(Flag):
    """What the commands need to know of an option, beside its type."""

    INPUT = auto()  # It holds the data: paths, or objects from Python.
    PATH = auto()  # A run's config has it as an absolute path.
    LOCATION = auto()  # It may have to be given again, if the data has moved.
    LIST = auto()  # One value is a list of names, so a benchmark does not make a variant of each.
    CUMULATIVE = auto()  # If its flag is given twice, both values count.
    NODE_COLUMNS = auto()  # It lists columns of the node tables.
    INHERITED = auto()  # `predict` takes the run's value, unless it is given another.
    TRAINING_ONLY = auto()  # `predict` has no flag for it.
    UNRECORDED = auto()  # A record's `data_options` leave it out, as it is a path or has a field of its own.


def option(default: Any, traits: Is) -> Any:
    """A dataclass field with its traits."""
    return field(default=default, metadata={"traits": traits})


@dataclass(frozen=True)
class Argument:
    """One setting. Its value is plain data, so that it can be stored, hashed and read back without running code."""

    annotation: Any = Any
    default: Any = REQUIRED
    help: str = ""
    is_inherited: bool = False  # It is a parent's, and is reached through `**kwargs`.
    traits: Is = field(default=Is(0))

    @cached_property
    def _members(self) -> list[Any]:
        return list(get_args(self.annotation)) if _is_union(self.annotation) else [self.annotation]

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)

    @property
    def is_switch(self) -> bool:
        return bool in self._members

    @property
    def choices(self) -> list[Any]:
        return [value for member in self._members if get_origin(member) is Literal for value in get_args(member)]

    def checked(self, flag: str, value: Any) -> Any:
        """The value with the annotated type. Text is read as the number, list or word that it spells."""
        if type(value) is type(self.default) and value == self.default:
            return value
        if set(self._members) <= {str, NoneType}:  # A column called "007" or "null" keeps its name.
            value = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
            typed = None if value is None else str(value)
        else:
            typed = value if isinstance(value, str) and value in self.choices else from_text(value)
        if not is_plain(typed):
            raise GraphSSLError(f"{flag} takes numbers, text or lists of them, and not a {type(value).__name__}.")
        try:
            return self._adapter.validate_python(typed)
        except ValidationError as error:
            rule = error.errors()[0]["msg"].replace("Input should", "It should").split(", unable")[0]
            raise GraphSSLError(f"{flag} cannot be '{value}'. {rule}.") from error

    def accepts(self, value: Any) -> bool:
        with suppress(GraphSSLError):
            self.checked("", value)
            return True
        return False


class Arguments(dict[str, Argument]):
    """Settings by name. If `is_open`, the constructor takes others too, through `**kwargs`."""

    is_open = False

    def that_are(self, trait: Is) -> list[str]:
        return [name for name, argument in self.items() if trait in argument.traits]

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: argument.default for name, argument in self.items() if argument.default is not REQUIRED}

    @property
    def inherited_defaults(self) -> dict[str, Any]:
        return {name: default for name, default in self.defaults.items() if self[name].is_inherited}

    @property
    def required(self) -> list[str]:
        return [name for name, argument in self.items() if argument.default is REQUIRED and not argument.is_inherited]


def arguments_of(cls: type, skip: tuple[str, ...] = ()) -> Arguments:
    """The arguments of a constructor, and of those that it passes its `**kwargs` on to."""
    return _read_arguments(cls, skip)


@cache
def _read_arguments(cls: type, skip: tuple[str, ...]) -> Arguments:
    found = Arguments()
    texts = (each.__doc__ or "" for owner in cls.__mro__[::-1] for each in (owner, vars(owner).get("__init__")))
    entries = (entry for text in texts if "Args:" in text for entry in docstring_parser.parse(text).params)
    helps = {entry.arg_name: " ".join((entry.description or "").split()) for entry in entries}
    traits = {
        name: each.metadata.get("traits", Is(0)) for name, each in getattr(cls, "__dataclass_fields__", {}).items()
    }
    for owner in cls.__mro__:
        if owner.__module__ in ("builtins", "torch.nn.modules.module"):
            break
        if "__init__" not in vars(owner):
            continue
        constructor = vars(owner)["__init__"]
        _, *parameters = inspect.signature(constructor).parameters.values()
        for parameter in parameters:
            is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
            if (
                is_named
                and parameter.name not in skip
                and (parameter.default is REQUIRED or is_plain(parameter.default))
            ):
                annotation = _annotation(parameter, inspect.unwrap(constructor).__globals__)
                text, own_traits = helps.get(parameter.name, ""), traits.get(parameter.name, Is(0))
                found.setdefault(
                    parameter.name, Argument(annotation, parameter.default, text, found.is_open, own_traits)
                )
        found.is_open = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)
        if not found.is_open:
            break
    return found


def from_text(value: Any) -> Any:
    """What a flag's text spells. NumPy's scalars become Python's, and any other value stays as it is."""
    if not isinstance(value, str):
        return value.tolist() if hasattr(value, "tolist") else value
    if value.lower() in _WORDS:
        return _WORDS[value.lower()]
    with suppress(ValueError):
        return json.loads(value)  # First, since YAML takes 5e-4 for text and 10:00 for a number.
    with suppress(yaml.YAMLError):
        return yaml.safe_load(value) if value.startswith(("[", "{")) else value
    return value


def is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return all(map(is_plain, value.items() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | None)


def _annotation(parameter: inspect.Parameter, namespace: dict[str, Any]) -> Any:
    """The plain part of the annotation. Without one, the default tells the type."""
    annotation, default = parameter.annotation, parameter.default
    if isinstance(annotation, str):
        try:
            annotation = eval(annotation, namespace)  # As `typing.get_type_hints` does, but one name at a time.
        except NameError:
            annotation = REQUIRED
    members = get_args(annotation) if _is_union(annotation) else (annotation,)
    if (plain := [member for member in members if _is_plain_type(member)]) not in ([], [NoneType]):
        return reduce(operator.or_, [*plain, NoneType] if default is None else plain)
    by_default = {int: int | float, float: int | float, bool: bool, str: str, list: list, tuple: tuple}
    return by_default.get(type(default), Any)


def _is_union(annotation: Any) -> bool:
    return get_origin(annotation) in (Union, UnionType)


def _is_plain_type(annotation: Any) -> bool:
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _is_plain_type(parts[0])
    if origin in (list, tuple, dict) or _is_union(annotation):
        return all(part in (Any, ...) or _is_plain_type(part) for part in parts)
    return origin is Literal or annotation in (bool, int, float, str, list, tuple, dict, NoneType)
