"""Keeping the user's names text, whatever reads them next."""

import re

_FORMULA = re.compile(
    r"""\s*(?:
        =.                                                  # anything after an equals sign
      | [+-](?![\d.,]+(?:[eE][+-]?\d+)?%?\s*\Z)             # a sign, unless it starts a number, with
        (?:[+-]*\w.*?-|[+-]*\$?[A-Za-z]{1,3}\$?\d+\s*\Z)    # ... a subtraction or a cell reference
      | [+-](?![\d.,]+[eE]\+\d+\s*\Z).*?[(|!+*/^&=<>"]      # ... or a call, a link or another operator
      | @.*?[(|!+*/^&=<>"]                                  # the same after @, where handles have hyphens
    )""",
    re.VERBOSE | re.DOTALL,
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore between letters or digits is never emphasis, so `planetoid_t` stays as it is.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # a line break would take them as options
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def csv_cell(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run. Ids such as `-1` and `@amy` stay exact."""
    return "'" + text if _FORMULA.match(text) else text


def terminal_text(text: str) -> str:
    """One printable line: line breaks and terminal control codes become spaces."""
    return _CONTROL.sub(" ", text)


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", terminal_text(text))


def latex_text(text: str) -> str:
    return terminal_text(text).translate(_LATEX)


def matplotlib_text(text: str) -> str:
    """Keep matplotlib from reading `$...$` as mathematics."""
    return terminal_text(text).replace("$", r"\$")
