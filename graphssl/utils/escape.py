"""Keeping the user's names text, whatever reads them next."""

import html.entities
import re
import unicodedata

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
# HTML and LaTeX have the same names for these.
_GREEK = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi
    psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"""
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
        "±": r"$\pm$",
        "†": r"\dag{}",
        "\N{EN DASH}": "--",
        "\N{EM DASH}": "---",
        "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    }
    | {letter: rf"$\{name}$" for name, letter in html.entities.entitydefs.items() if name in _GREEK.split()}
    | {
        letter: rf"\{command}{{}}"
        for letter, command in zip("ßæÆœŒøØłŁ", ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L"), strict=True)
    }
)
# The combining accents that LaTeX's default fonts have, and their commands.
_LATEX_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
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
    """ASCII that any engine sets. A character that the default fonts lack is shown as its code point."""
    return "".join(map(_latex_character, unicodedata.normalize("NFC", terminal_text(text))))


def matplotlib_text(text: str) -> str:
    """Keep matplotlib from reading `$...$` as mathematics."""
    return terminal_text(text).replace("$", r"\$")


def _latex_character(character: str) -> str:
    if character.isascii() or ord(character) in _LATEX:
        return character.translate(_LATEX)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _LATEX_ACCENTS:
        return rf"\{_LATEX_ACCENTS[accents[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"
