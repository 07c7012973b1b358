"""Searching for a model's settings on one split's validation nodes, with Optuna."""

import json
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from math import inf
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from graphssl.experiments.plan import Plan
from graphssl.experiments.scoring import validation_scores
from graphssl.experiments.spaces import suggest
from graphssl.experiments.workers.pool import Pool
from graphssl.experiments.workers.worker import Failure
from graphssl.metrics import SCALES, TITLES
from graphssl.models.framework.model import Space
from graphssl.utils.digests import digest
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.files import write_text
from graphssl.utils.progress import show_progress

FIRST_SEED = 1_000_000  # Far from the seeds that results are reported on.
# Candidates are drawn in rounds of fixed sizes, so that the search does not depend on the number of workers.
RANDOM_TRIALS, TRIALS_PER_ROUND = 8, 4
FINALISTS, FINAL_SEEDS = 3, 3

Candidate = dict[str, Any]


class Trial(NamedTuple):
    candidate: Candidate
    plan: Plan


def score_trial(plan: Plan) -> float:
    """The data's metric on validation. Fitting erases the test labels, and nothing here scores them."""
    fitted = plan.fit(cross_fit=True)
    fair, graph = fitted.history.fair_score, plan.data.graph
    score = validation_scores(graph.without_test_labels(), fitted)["val_score"] if fair is None else fair
    if score is None:
        remedy = "Use --data.metric accuracy." if graph.target.has_classes else "Label more nodes."
        raise GraphSSLError(f"The validation nodes are too few for {TITLES[graph.metric]}. {remedy}")
    return SCALES[graph.metric].rounded(score)


class Search:
    """Tries candidates on one seed each, then gives the best few more seeds. The best mean wins.

    The sampler is seeded, and every score goes to the log. So a search that was stopped, or is given more trials,
    draws the same candidates again and trains only those that the log lacks.

    Args:
        base: The settings that are not searched.
        tries_defaults: Spend the first trial on `base` as it is.
    """

    def __init__(self, base: Plan, space: Space, trials: int, log: Path, tries_defaults: bool) -> None:
        if not base.data.has_validation:
            raise GraphSSLError(
                f"{base.data.source.name} has no validation nodes to tune on. Mark some, or use --data.split random."
            )
        self.base, self.space, self.log, self.tries_defaults = base, space, log, tries_defaults
        self.scale = SCALES[base.data.metric]
        self.budget = trials if space else 0
        self.trials: list[Trial] = []
        self.failures: dict[str, str] = {}
        self._logged = {entry["identity"]: entry for entry in read_log(log)}

    @property
    def recipe(self) -> str:
        """A hash of the search as a way to train the model, which is the same on every split."""
        return digest([self.base.recipe, json.dumps([self.space, self.budget], sort_keys=True)])

    @property
    def size(self) -> int:
        """The most fits that the search takes."""
        return self.budget + (min(FINALISTS, self.budget) * FINAL_SEEDS if self.budget > 1 else 0)

    def rounds(self) -> Iterator[list[Trial]]:
        """The caller must `record` every trial of a round that has no score, before it asks for the next."""
        import optuna  # Slow to load, and most commands never tune.

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            # Optuna 4 has both off by default, and then draws a round's candidates almost alike.
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=RANDOM_TRIALS - 1,
                seed=self.base.settings.run.seed,
                constant_liar=True,
                multivariate=True,
            )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        while (left := self.budget - len(self.trials)) > 0:
            size = min(left, TRIALS_PER_ROUND if self.trials else RANDOM_TRIALS)
            fixed = [self._add({}, FIRST_SEED)] if self.tries_defaults and not self.trials else []
            asked = [study.ask() for _ in range(size - len(fixed))]
            drawn = [self._add(suggest(each, self.space), FIRST_SEED + len(self.trials)) for each in asked]
            yield fixed + drawn
            for each, trial in zip(asked, drawn, strict=True):
                score = self.score(trial)
                study.tell(each, -inf if score is None else self.scale.merit(score))
        finalists = self.ranking()[:FINALISTS] if self.budget > 1 else []
        yield [self._add(candidate, FIRST_SEED - 1 - seed) for candidate, _ in finalists for seed in range(FINAL_SEEDS)]

    def restarted(self) -> "Search":
        return Search(self.base, self.space, self.budget, self.log, self.tries_defaults)

    def replay(self, failures: Mapping[str, str]) -> bool:
        """Go through the rounds without training, and say whether every trial is in the log or is known to fail."""
        self._logged = {entry["identity"]: entry for entry in read_log(self.log)}
        for trial in chain.from_iterable(self.rounds()):
            if self.score(trial) is None:
                if trial.plan.identity not in failures:
                    return False
                self.record(trial, Failure(failures[trial.plan.identity]))
        return True

    def score(self, trial: Trial) -> float | None:
        return self._logged.get(trial.plan.identity, {}).get("score")

    def record(self, trial: Trial, answer: float | Failure) -> None:
        identity, seed = trial.plan.identity, trial.plan.settings.run.seed
        if isinstance(answer, Failure):
            self.failures[identity] = answer.message
            return
        entry = {"score": answer, "seed": seed, "settings": trial.candidate, "identity": identity}
        self._logged[identity] = entry | {"search": search_key(self.base, self.space)}
        write_text(self.log, "".join(json.dumps(each) + "\n" for each in self._logged.values()))

    def ranking(self) -> list[tuple[Candidate, list[float]]]:
        """The candidates that never failed, with their scores. Finalists come first, then the best means."""
        groups: dict[str, list[Trial]] = defaultdict(list)
        for trial in self.trials:
            groups[json.dumps(trial.candidate)].append(trial)
        ranked = []
        for trials in groups.values():
            scores = [score for trial in trials if (score := self.score(trial)) is not None]
            if len(scores) == len(trials):
                is_finalist = trials[-1].plan.settings.run.seed < FIRST_SEED
                ranked.append((is_finalist, self.scale.merit(fmean(scores)), trials[0].candidate, scores))
        return [entry[2:] for entry in sorted(ranked, key=lambda entry: entry[:2], reverse=True)]

    def best(self) -> Candidate:
        if not self.budget:
            return {}
        if not (ranking := self.ranking()):
            raise GraphSSLError(
                f"Every trial of {self.base.settings.model.name} failed. {next(iter(self.failures.values()))}"
            )
        return ranking[0][0]

    def _add(self, candidate: Candidate, seed: int) -> Trial:
        self.trials.append(Trial(candidate, self.base.with_options(candidate).with_run(seed=seed)))
        return self.trials[-1]


def search_key(base: Plan, space: Space) -> str:
    """The same for two searches only if one can continue the other."""
    return digest([base.identity, json.dumps(space, sort_keys=True)])


def read_log(log: Path) -> list[dict[str, Any]]:
    try:
        entries = [json.loads(line) for line in log.read_bytes().splitlines()] if log.exists() else []
        return [{key: entry[key] for key in ("score", "seed", "settings", "identity", "search")} for entry in entries]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise GraphSSLError(f"{log} is damaged, or is not the log of a search. Choose another --out.") from error


def run_searches(
    searches: Sequence[Search], pool: Pool, quiet: bool, on_score: Callable[[Trial, float], None] = lambda *_: None
) -> None:
    """Advance all searches a round at a time, so that together they keep the workers busy."""
    done = 0
    with show_progress("trial", sum(search.size for search in searches), quiet) as update:
        for rounds in zip_longest(*(search.rounds() for search in searches), fillvalue=[]):
            trials = [(search, trial) for search, drawn in zip(searches, rounds, strict=True) for trial in drawn]
            pending = {id(trial.plan): (search, trial) for search, trial in trials if search.score(trial) is None}
            done += len(trials) - len(pending)
            for plan, answer in pool.run(score_trial, [trial.plan for _, trial in pending.values()]):
                search, trial = pending[id(plan)]
                search.record(trial, answer)
                if not isinstance(answer, Failure):
                    on_score(trial, answer)
                done += 1
                outcome = (
                    "failed"
                    if isinstance(answer, Failure)
                    else f"{search.scale.title} {search.scale.score_text(answer)}"
                )
                update(done, f"{plan.settings.model.name} on {plan.data.source.name}: {outcome}")
