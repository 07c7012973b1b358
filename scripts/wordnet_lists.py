"""Build an entity extraction task in DIEL's layout from WordNet, as Debian's wordnet-base installs it.

    python scripts/wordnet_lists.py runs/wordnet_lists

The lists are the phrases "A, B and C" of the glosses, and their features are the words around them. An entity is a noun
whose senses all lie in one of six lexicographer files. In each run, half of them are seeds and half are held out.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import diel
import numpy as np

TYPES = {"animal": "05", "body": "08", "food": "13", "location": "15", "plant": "20", "substance": "27"}
LIST = re.compile(r"\b[a-z]+(?:(?:,|,? and|,? or) (?!(?:and|or)\b)[a-z]+)*,? (?:and|or) [a-z]+\b")
RUNS = 5


def synsets(wordnet: Path, part: str) -> Iterator[tuple[str, list[str], str]]:
    """Each synset's lexicographer file, words and gloss."""
    for line in (wordnet / f"data.{part}").read_text().lower().splitlines():
        if not line.startswith(" "):  # The licence is indented.
            head, _, gloss = line.partition(" | ")
            fields = head.split()
            yield fields[1], fields[4 : 4 + 2 * int(fields[3], 16) : 2], gloss


def lists_in(gloss: str) -> Iterator[tuple[list[str], list[str]]]:
    """Each list's items and context."""
    for found in LIST.finditer(gloss):
        before, after = (re.findall("[a-z]+", text) for text in (gloss[: found.start()], gloss[found.end() :]))
        near = [f"{' '.join(before[-size:])} _" for size in (1, 2)] + [f"_ {' '.join(after[:size])}" for size in (1, 2)]
        yield sorted(set(re.findall("[a-z]+", found[0])) - {"and", "or"}), [*before, *after, *near]


def entities(wordnet: Path) -> dict[str, str]:
    """The type of each word that has only one."""
    files = defaultdict(set)
    for part in ("noun", "verb", "adj", "adv"):
        for file, words, _ in synsets(wordnet, part):
            for word in words:
                files[word].add(file)
    return {word: name for word in sorted(files) for name, file in TYPES.items() if files[word] == {file}}


def build(wordnet: Path, out: Path) -> None:
    lists = [
        each
        for part in ("noun", "verb", "adj", "adv")
        for *_, gloss in synsets(wordnet, part)
        for each in lists_in(gloss)
    ]
    uses = Counter(feature for _, context in lists for feature in set(context))
    ids = {feature: number for number, feature in enumerate(sorted(feature for feature in uses if uses[feature] >= 3))}
    contexts = (sorted({ids[feature] for feature in context if feature in ids}) for _, context in lists)
    _write(out / diel.FEATURES_FILE, ([f"list{number}", *features] for number, features in enumerate(contexts)))
    _write(
        out / diel.EDGES_FILE,
        (["hasItem", f"list{number}", item] for number, (items, _) in enumerate(lists) for item in items),
    )

    items, types = {item for members, _ in lists for item in members}, entities(wordnet)
    spellings = {word: found for word in types if (found := [each for each in (word, f"{word}s") if each in items])}
    _write(out / diel.SIMILAR_FILE, ([word, item] for word in spellings for item in spellings[word]))
    for run in range(RUNS):
        seeds, held_out = np.array_split(np.random.RandomState(run).permutation(list(spellings)), 2)
        for name in TYPES:
            rows = (["seed", name, item] for word in seeds if types[word] == name for item in spellings[word])
            _write(out / str(run) / f"{name}{diel.SEEDS_SUFFIX}", rows)
        _write(out / str(run) / diel.HELD_OUT_FILE, ([word, 1 + list(TYPES).index(types[word])] for word in held_out))
    print(f"Wrote {len(lists):,} lists of {len(items):,} items, with {len(spellings):,} entities, to {out}")


def _write(path: Path, rows: Iterable[Iterable[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path, help="a new folder")
    parser.add_argument("--wordnet", type=Path, default=Path("/usr/share/wordnet"), help="the folder of data.noun")
    arguments = parser.parse_args()
    if not (arguments.wordnet / "data.noun").is_file():
        sys.exit(f"error: {arguments.wordnet} has no data.noun. Install wordnet-base, or give --wordnet.")
    if arguments.out.exists():
        sys.exit(f"error: {arguments.out} exists. Name a new folder.")
    build(arguments.wordnet, arguments.out)
