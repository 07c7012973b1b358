"""Whole commands of this checkout and of an earlier one, which take turns."""

import subprocess
from functools import partial
from pathlib import Path
from typing import Any

from calls import FILES, FLAGS, READER_SIZES, SIZES, tables

from graphssl.runs.record import read_record
from timing.graphs import own_tables
from timing.measuring import python_output, seconds_of

BUILT_IN = ("citeseer", "pubmed", "chameleon_filtered", "minesweeper")
LABEL_OF_FILES = {"pages": "page_type", "counties": "margin", "proteins": "places"}
# The first reading also pays for late imports.
FASTEST_READING = f"""
import gc, timeit, graphssl
print(min(timeit.repeat(lambda: graphssl.GraphDataModule({FILES}), gc.enable, repeat=4, number=1)))
"""


def beside_earlier(tiny: bool, checkout: Path, files: Path | None) -> dict[str, Any]:
    """`fit` with no option but the data, once on each graph."""
    sides, rows = {"earlier": checkout, "now": None}, []
    if not tiny:
        for side, code in sides.items():  # So that neither has to compile its modules, or to fetch them from the disk.
            _fit("joint_trees", {"name": "love_island"}, Path(side), code)
    for data in _graphs(tiny, files):
        runs = {
            side: _fit("features" if tiny else "auto", data, Path(f"{data['name']}-{side}"), code)
            for side, code in sides.items()
        }
        if runs["earlier"].pop("test_nodes") != runs["now"].pop("test_nodes"):
            raise ValueError(f"The two checkouts split {data['name']} differently, so their scores cannot be compared.")
        rows.append({"data": data["name"], **runs})
        print(rows[-1], flush=True)
    return {"earlier_revision": _revision(checkout), "fits": rows}


def answers(tiny: bool, checkout: Path) -> dict[str, Any]:
    """The seconds until short commands answer, each the fastest of three, and those of reading a large CSV file."""
    _write_tables(SIZES[0], Path())
    _fit("features", {"name": "table", **FILES}, Path("run"), checkout)  # Both checkouts can open this run.
    commands = {
        "refusal": (f"-m graphssl fit {FLAGS} --data.label misspelt".split(), 1),
        "predict": (["-m", "graphssl", "predict", "run", "--out", "classes.csv", "--overwrite"], 0),
        "import_lightning": (["-c", "import lightning"], 0),
    }
    sides, seconds = {"earlier": checkout, "now": None}, dict[str, Any]()
    for name, (words, status) in commands.items():
        turns = [
            {side: seconds_of(partial(python_output, words, code, status)) for side, code in sides.items()}
            for _ in range(1 if tiny else 3)
        ]
        seconds[name] = {side: min(turn[side] for turn in turns) for side in sides}
    _write_tables(rows := SIZES[0] if tiny else READER_SIZES[-1], Path())
    seconds["csv"] = {
        side: round(float(python_output(["-c", FASTEST_READING], code)), 2) for side, code in sides.items()
    }
    return {"earlier_revision": _revision(checkout), "rows": rows, "seconds": seconds}


def _graphs(tiny: bool, files: Path | None) -> list[dict[str, Any]]:
    if tiny:
        return [{"name": "love_island"}]
    own = [own_tables(files, name, label) for name, label in LABEL_OF_FILES.items()] if files else []
    for nodes in SIZES:
        _write_tables(nodes, Path(f"table_{nodes}"))
    generated = [own_tables(Path(), f"table_{nodes}", "label") for nodes in SIZES]
    return [*({"name": name} for name in BUILT_IN), *generated, *own]


def _write_tables(nodes: int, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for table, name in zip(tables(nodes), FILES.values(), strict=True):
        table.to_csv(folder / name, index=False)


def _fit(model: str, data: dict[str, Any], out: Path, checkout: Path | None) -> dict[str, Any]:
    flags = [f"--data={value}" if name == "name" else f"--data.{name}={value}" for name, value in data.items()]
    words = ["-m", "graphssl", "fit", f"--model={model}", *flags, "--trainer.accelerator=cpu", f"--out={out}"]
    seconds, record = seconds_of(partial(python_output, words, checkout)), read_record(out)
    return {"seconds": seconds, "score": record.test_score, "metric": record.metric, "test_nodes": record.test_nodes}


def _revision(checkout: Path) -> str:
    command = ["git", "-C", str(checkout), "rev-parse", "--short", "HEAD"]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or checkout.name
