"""Counting how often people are named in posts."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping

import regex

from graphssl.utils.errors import GraphSSLError

Phrase = tuple[str, ...]

# These scripts put no spaces between words, so each of their characters is a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A word includes its letters' marks, such as the vowel signs of Hindi. Katakana ends where another script begins.
_WORD = rf"(?:[\p{{L}}\p{{N}}_--{_UNSPACED}\p{{Katakana}}][\p{{M}}\u200c\u200d]*)+"
# A hyphen joins words, so that Ekin-Su is one. Any other mark is a token, so that no name spans a comma.
_TOKEN = regex.compile(rf"[\p{{Katakana}}ー]+|{_WORD}(?:-{_WORD})*|\S\p{{M}}*", regex.VERSION1)
_TYPOGRAPHY = str.maketrans("\u2010\u2019", "-'")


def count_mentions(
    posts: Iterable[str], aliases: Mapping[str, Iterable[str]], once_per_post: bool = False
) -> dict[str, int]:
    """Count each name in `aliases`, or any of its aliases, as whole words in any letter case.

    Where spellings overlap the longest wins, so "Luca Bish" is one mention and not also one of "Luca".
    """
    owners = _owners(aliases)
    lengths = sorted({len(phrase) for phrase in owners}, reverse=True)
    counts = dict.fromkeys(aliases, 0)
    for post in posts:
        named = _named_in(_tokens(post), owners, lengths)
        for name in set(named) if once_per_post else named:
            counts[name] += 1
    return counts


def _tokens(text: str) -> Phrase:
    return tuple(_TOKEN.findall(unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)))


def _owners(aliases: Mapping[str, Iterable[str]]) -> dict[Phrase, str]:
    owners: dict[Phrase, str] = {}
    for name, others in aliases.items():
        for spelling in (name, *others):
            if (phrase := _tokens(spelling)) and owners.setdefault(phrase, name) != name:
                raise GraphSSLError(
                    f"'{spelling.strip()}' could mean {owners[phrase]} or {name}. "
                    "Keep it for one of them in the table of names."
                )
    return owners


def _named_in(tokens: Phrase, owners: dict[Phrase, str], lengths: list[int]) -> Iterator[str]:
    position = 0
    while position < len(tokens):
        for length in lengths:
            if name := owners.get(tokens[position : position + length]):
                yield name
                position += length
                break
        else:
            position += 1
