"""Search spaces. For each setting, a space holds a list of values, or a range {low, high, log}."""

from collections.abc import Mapping
from typing import Any

from graphssl.models.framework.model import Space, between
from graphssl.models.framework.node_classifier import ADAM_SPACE
from graphssl.models.outside.resolver import FoundModel
from graphssl.utils.arguments import Argument, from_text
from graphssl.utils.errors import GraphSSLError, unknown

# For a model of the user's that declares no space: whichever of these settings it has.
USUAL_SPACE: Space = {"lr": ADAM_SPACE["lr"], "weight_decay": ADAM_SPACE["weight_decay"], "dropout": between(0.0, 0.8)}


def search_space(model: FoundModel, fixed: Mapping[str, Any], given: Space | None) -> Space:
    """The user's space, checked, or else the model's own less the settings that `fixed` holds as `model.*`."""
    arguments = model.cls.arguments()
    usual = {
        name: values
        for name, values in USUAL_SPACE.items()
        if model.code and name in arguments and arguments[name].accepts(values["high"])
    }
    own = model.cls.search_space or usual
    space = given or {name: values for name, values in own.items() if f"model.{name}" not in fixed}
    for name in space:
        if name not in arguments and not arguments.is_open:
            raise unknown(f"option of {model.name}", f"--space.{name}", [f"--space.{each}" for each in arguments])
        if f"model.{name}" in fixed:
            raise GraphSSLError(f"--model.{name} fixes a setting that --space.{name} searches. Drop one of them.")
    return {
        name: _checked(f"--space.{name}", from_text(space[name]), arguments.get(name, Argument())) for name in space
    }


def first_values(model: FoundModel, space: Space) -> dict[str, Any]:
    """A value from the space for each setting that has no default, so that the model can be built before the search."""
    return {
        f"model.{name}": space[name][0 if isinstance(space[name], list) else "low"]
        for name in model.cls.arguments().required
        if name in space
    }


def suggest(trial: Any, space: Space) -> dict[str, Any]:
    """A candidate, drawn by an Optuna trial."""

    def draw(name: str, values: Any) -> Any:
        if isinstance(values, list):  # By position, since Optuna's categories cannot be lists.
            return values[trial.suggest_categorical(name, range(len(values)))]
        if isinstance(values["low"], int) and isinstance(values["high"], int):
            return trial.suggest_int(name, **values)
        return min(max(float(f"{trial.suggest_float(name, **values):.3g}"), values["low"]), values["high"])

    return {name: draw(name, values) for name, values in space.items()}


def _checked(flag: str, values: Any, argument: Argument) -> list[Any] | dict[str, Any]:
    if isinstance(values, list | tuple | range) and values:
        return [argument.checked(flag, value) for value in values]
    if isinstance(values, dict) and {"low", "high"} <= set(values) <= {"low", "high", "log"}:
        low, high = (argument.checked(flag, values[end]) for end in ("low", "high"))
        is_log = bool(values.get("log"))
        if isinstance(low, int | float) and isinstance(high, int | float) and low <= high and (low > 0 or not is_log):
            return {"low": low, "high": high, "log": is_log}
    raise GraphSSLError(
        f"{flag} cannot be {values}. Give a list of values such as [16, 64], or a range such as "
        "{low: 0.001, high: 0.1, log: true}. A logarithmic range starts above 0."
    )
