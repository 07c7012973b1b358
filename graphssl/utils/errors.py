"""The one exception that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches

from graphssl.utils.wording import worded


class GraphSSLError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy.

    Messages are written with the command line's flags. A Python caller reads them as the arguments that they are.
    """

    @property
    def message(self) -> str:
        """The message as it was written, with flags."""
        return super().__str__()

    def __str__(self) -> str:
        return worded(self.message)


class OutOfGPUMemory(GraphSSLError):
    """A job that shared its GPU may still fit on it alone."""


def unknown(kind: str, name: str, known: Iterable[str]) -> GraphSSLError:
    """The error for a mistyped name: it offers the nearest known name, or else all of them."""
    choices = list(known)
    # A section, such as "--model.", makes all of its flags look alike, so the rest of the name decides.
    by_ending = {_ending(choice).lower(): choice for choice in reversed(choices)}
    if nearest := get_close_matches(_ending(name.lower()), by_ending, n=1):
        remedy = f"Did you mean {by_ending[nearest[0]]}?"
    else:
        remedy = f"Choose from: {', '.join(choices)}." if len(choices) <= 30 else "See --help."
    shown = name if name.startswith("--") else f"'{name}'"
    return GraphSSLError(f"Unknown {kind} {shown}. {remedy}")


def _ending(name: str) -> str:
    return name.lstrip("-").rpartition(".")[2] if name.startswith("-") else name
