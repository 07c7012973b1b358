"""Speaking to each caller in their own terms: flags on the command line, and arguments in Python."""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from graphssl.utils.escape import terminal_text

_IS_COMMAND = ContextVar("is_command", default=False)
_WORDS = (
    "true|false|none|random|public|given|drop|add|sum|point|comma|cpu|gpu|accuracy|day_first|month_first"
    "|classification|multilabel|regression"
)
# A flag, with its value where that cannot be taken for the sentence's next word. Quoted text is left alone.
_FLAG = re.compile(
    rf"""(?<!\S)'[^']*'|`[^`]*`
    | (?<![\w/.-])--(?P<name>[a-z_]+)(?:\.(?P<key>\w+))?
      (?:[ ](?P<value>(?:{_WORDS})\b|-?\d+\b|'[^']*'(?:\\''[^']*')*|[a-z]+[\d_-][\w-]*))?""",
    re.VERBOSE,
)


@contextmanager
def as_command() -> Iterator[None]:
    token = _IS_COMMAND.set(True)
    try:
        yield
    finally:
        _IS_COMMAND.reset(token)


def worded(text: str) -> str:
    """In Python, `--data.split random` reads `data["split"]="random"`, and `--out` reads `out=`."""
    return text if _IS_COMMAND.get() else _FLAG.sub(_as_argument, text)


def pasteable(value: str) -> str:
    """The user's text as a flag's value, which a shell leaves as it is and `worded` turns into a Python string."""
    return "'" + value.replace("'", r"'\''") + "'"


def say(*lines: str, to_stderr: bool = False) -> None:
    """Print lines that may hold flags and the user's own text."""
    print(
        *(terminal_text(worded(line)) for line in lines),
        sep="\n",
        file=sys.stderr if to_stderr else sys.stdout,
        flush=True,
    )


def _as_argument(flag: re.Match[str]) -> str:
    name, key, value = flag["name"], flag["key"], flag["value"]
    if name is None:
        return flag[0]
    if name == "help":
        return "the function's help()"
    argument = f'{name}["{key}"]' if key else name
    if value is None:
        return argument if key else f"{argument}="
    if value in ("true", "false"):
        return f"{argument}={value.title()}"
    if value.startswith("'"):
        return f"{argument}={shlex.split(value)[0]!r}"
    return f"{argument}={value}" if re.fullmatch(r"-?\d+", value) else f'{argument}="{value}"'
