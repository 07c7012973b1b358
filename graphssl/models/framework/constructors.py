"""Which of its parent's settings a subclass has taken out of the user's hands."""

import re
from functools import cache
from typing import Any


@cache
def refuses(model: Any, setting: str) -> bool:
    """Whether a model's constructor does not take this setting, or hands its parent a value of its own.

    Only a call shows what is handed on. With an empty shape, it fails before any layer is built.
    """
    arguments = model.arguments()
    try:
        model({}, **dict.fromkeys(arguments.required) | {setting: arguments.defaults.get(setting)})
    except Exception as error:
        return bool(re.search(rf"(multiple values for( keyword)?|unexpected keyword) argument '{setting}'", str(error)))
    return False
