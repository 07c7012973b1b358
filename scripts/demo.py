"""A first look: the features, the graph and both on Love Island, and then on Cora if it can be had.

Any other option goes to `graphssl benchmark`.
"""

import argparse
import logging
import shlex
import sys
from pathlib import Path

import pooch

from graphssl import GraphSSLError
from graphssl.cli import main as run_command
from graphssl.data.loading import read_source
from graphssl.data.options import DataOptions
from graphssl.experiments.reports import report
from graphssl.utils.wording import as_command, say

# For each graph: the models of the features, of the embeddings and of both, and the number of seeds.
COMPARISONS = {
    "love_island": ("features,mlp,deepwalk,planetoid_t,gcn", 10),
    "cora": ("features,mlp,planetoid_g,planetoid_t,gcn", 5),
}
LOVE_ISLAND_MEANING = (
    "What this means: 28 islanders can show only a large gain from the graph, and every score is hindsight, since "
    "finalists stay longest and so collect the most mentions and couples."
)


def compare(data: str, seeds: str | None, flags: list[str]) -> None:
    models, usual_seeds = COMPARISONS[data]
    say(f"== {data}")
    if status := run_command(
        ["benchmark", f"--models={models}", f"--data={data}", f"--seeds={seeds or usual_seeds}", *flags]
    ):
        sys.exit(status)


def has_cora() -> bool:
    pooch.get_logger().setLevel(logging.ERROR)  # It would announce each retry of a download.
    try:
        read_source(DataOptions(name="cora"))
    except GraphSSLError as error:
        say(f"Cora is skipped: {error.message}")
        return False
    return True


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--seeds", help="by default 10 on Love Island, and 5 on Cora")
    parser.add_argument("--out", default="runs/demo", help="the folder of the runs and the report")
    arguments, flags = parser.parse_known_args(argv)
    flags.append(f"--out={arguments.out}")
    compare(data := "love_island", arguments.seeds, flags)
    say(LOVE_ISLAND_MEANING, "")
    if has_cora():
        compare(data := "cora", arguments.seeds, flags)
    page = report(arguments.out).files[0]
    say(
        f"The report is {page.resolve()}",
        f"To go on, run `source .venv/bin/activate` in {Path.cwd()}, and try:",
        f"  graphssl fit --model gcn --model.layers 3 --data {data} --out runs/deeper_{data}",
        f"  graphssl explain runs/deeper_{data}",
        f"  graphssl plot {shlex.quote(arguments.out)}",
    )


if __name__ == "__main__":
    try:
        with as_command():
            main()
    except GraphSSLError as error:
        sys.exit(f"error: {error.message}")
