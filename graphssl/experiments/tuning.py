"""`tune`: one search, from its settings to `best.yaml`."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd
import yaml

from graphssl.data.summary import describe
from graphssl.experiments.plan import Plan
from graphssl.experiments.search import FINALISTS, Search, read_log, run_searches, search_key
from graphssl.experiments.settings import Flat, resolve, take_options, take_section
from graphssl.experiments.spaces import first_values, search_space
from graphssl.experiments.workers.pool import Pool
from graphssl.experiments.workers.slots import WorkerOptions
from graphssl.models.outside.resolver import find_model
from graphssl.tracking.tracker import track
from graphssl.training.devices import Placement
from graphssl.utils.arguments import Count
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import locked, write_text
from graphssl.utils.text import counted
from graphssl.utils.wording import say

BEST_FILE, LOG_FILE = "best.yaml", "trials.jsonl"


@dataclass(frozen=True)
class TuneOptions(WorkerOptions):
    """One search.

    Args:
        trials: How many candidates to try. The best three then get three more seeds each.
    """

    trials: Count = 30


@dataclass(frozen=True, repr=False)
class Tuning:
    """What a search found.

    Attributes:
        best: The winner's values for the settings that were searched. It is empty if the defaults won.
        score: Its mean validation score, in the data's metric.
        candidates: A row per candidate, best first, with its mean `score`, its number of `seeds` and its settings.
        config: The file that holds all of the winner's settings, for `fit`.
    """

    best: dict[str, Any]
    score: float
    candidates: pd.DataFrame
    config: Path

    def __repr__(self) -> str:
        return f"Tuning(best={self.best}, score={self.score:.4f}, config={self.config!r})"


def run_tuning(given: Flat) -> Tuning:
    options, user_space = take_options(TuneOptions, given), take_section("space", given)
    if given.get("model") is None:
        raise GraphSSLError("Name the model to tune with --model.")
    given["model"] = model = find_model(given["model"])
    if not (space := search_space(model, given, user_space)):
        raise GraphSSLError(f"{model.name} has no settings left to search. Give some as --space.NAME.")
    settings = resolve({"threads": 1}, first_values(model, space), given, with_preset=False)
    plan = Plan.of(settings.on_one_device())
    slots = options.slots(Placement.from_flags(settings.trainer), [plan])
    plan.check()
    key, quiet = search_key(plan, space), settings.run.quiet
    folder = Path(settings.run.out or Path("runs", "-".join(["tune", *plan.name_parts[:2], key[:8]]))).expanduser()
    if not quiet:
        say(*describe(plan.data.graph), f"Searching {', '.join(space)} in {folder}")
    with locked(folder):
        _refuse_to_overwrite(folder, key)
        search = Search(plan, space, options.trials, folder / LOG_FILE, tries_defaults=not user_space)
        with Pool(slots) as pool, track(plan.with_run(out=str(folder)).description, quiet, "tune") as tracker:
            run_searches(
                [search], pool, quiet, lambda trial, score: tracker.log(_entry("trial", trial.candidate, score))
            )
            tuning = _finish(search, folder / BEST_FILE)
            tracker.log(_entry("best", tuning.best, tuning.score))
    if not quiet:
        say(*_summary(search, tuning))
    return tuning


def _refuse_to_overwrite(folder: Path, key: str) -> None:
    searches = {entry["search"] for entry in read_log(folder / LOG_FILE)}
    if searches - {key}:
        raise GraphSSLError(f"{folder} holds a search of another model, data set or space. Choose another --out.")
    if not searches and (folder / BEST_FILE).exists():
        raise GraphSSLError(f"{folder} holds a {BEST_FILE} that no search wrote. Choose another --out.")


def _finish(search: Search, path: Path) -> Tuning:
    best, ranking = search.best(), search.ranking()
    # Every option is spelt out, so that no preset mixes in. The split is too, since others test on these labels.
    config = search.base.with_options(best).settings.config()
    kept = {"model": config["model"], "trainer": config["trainer"]}
    kept["data"] = {key: value for key, value in config["data"].items() if value is not None}
    write_text(path, yaml.safe_dump(kept, sort_keys=False, allow_unicode=True))
    rows = [{"score": fmean(scores), "seeds": len(scores), **candidate} for candidate, scores in ranking]
    return Tuning(best, rows[0]["score"], pd.DataFrame(rows), path)


def _entry(section: str, candidate: dict[str, Any], score: float) -> dict[str, Any]:
    return {f"{section}/{name}": value for name, value in {**candidate, "val_score": score}.items()}


def _summary(search: Search, tuning: Tuning) -> list[str]:
    lines = [f"Validation {search.scale.title} of the best candidates:"]
    for candidate, scores in search.ranking()[:FINALISTS]:
        values = ", ".join(f"{name}={value}" for name, value in candidate.items()) or "the defaults"
        lines.append(f"  {search.scale.score_text(fmean(scores))} over {counted(len(scores), 'seed')}  {values}")
    if failures := list(search.failures.values()):
        lines.append(f"{len(failures)} of the trials failed. The first: {failures[0]}")
    return [*lines, f"Wrote {tuning.config}. Train with it by giving it to fit as --config."]
