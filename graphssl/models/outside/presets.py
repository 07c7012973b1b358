"""The settings that were chosen for a built-in model on a built-in data set. A subclass starts from its parent's."""

from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from graphssl.models.framework.built_in import built_in_class
from graphssl.models.framework.constructors import refuses


@dataclass(frozen=True)
class Preset:
    """If nothing was chosen, it is empty.

    Attributes:
        owner: The built-in model that it was chosen for.
        overruled: Its settings that are missing from `options`, since a subclass's constructor decides them.
    """

    owner: str = ""
    data: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    overruled: tuple[str, ...] = ()

    def describe(self, model: str) -> list[str]:
        if not self.owner:
            return []
        if model == self.owner:
            return [f"Preset: {model} on {self.data}"]
        rest = f", without {', '.join(self.overruled)}, which its constructor decides" if self.overruled else ""
        return [f"Preset of {model}: that of {self.owner} on {self.data}{rest}"]


def preset_of(cls: type, owner: str, data: str | None) -> Preset:
    """That of the built-in model `owner`, for `cls`, which is that model or extends it."""
    if not (chosen := _presets(owner).get(data)):
        return Preset()
    parent = built_in_class(owner)
    overruled = tuple(name for name in chosen if cls is not parent and _decides(cls, parent, name))
    return Preset(owner, data, {name: chosen[name] for name in chosen if name not in overruled}, overruled)


@cache
def _presets(model: str) -> dict[str | None, dict[str, Any]]:
    file = files("graphssl") / "presets" / f"{model}.yaml"
    return yaml.safe_load(file.read_text()) if file.is_file() else {}


def _decides(cls: Any, parent: Any, name: str) -> bool:
    """Whether the subclass has another default for this setting, or cannot be given it."""
    own = cls.arguments().get(name)
    return own is None or own.default != parent.arguments()[name].default or refuses(cls, name)
