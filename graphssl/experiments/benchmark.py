"""`benchmark`: plan a grid, tune it if asked, train what has not finished, and add the controls."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from graphssl.data.file_options import listed
from graphssl.experiments.grid import DEFAULT_MODELS, Grid
from graphssl.experiments.plan import Plan, Tuned
from graphssl.experiments.run import train
from graphssl.experiments.search import Search, run_searches
from graphssl.experiments.settings import TRAINER_DEFAULTS, Flat, merge, take_options, take_section
from graphssl.experiments.slurm.cluster import Cluster
from graphssl.experiments.slurm.scheduler import Slurm
from graphssl.experiments.workers.pool import Pool
from graphssl.experiments.workers.slots import WorkerOptions
from graphssl.experiments.workers.worker import Failure
from graphssl.models.framework.built_in import MODELS
from graphssl.reporting.analysis.verdict import runs_to_control
from graphssl.reporting.splits import grouped
from graphssl.runs.record import Record
from graphssl.tracking.options import in_sweep
from graphssl.tracking.tracker import log_finished, log_folder
from graphssl.utils.arguments import Whole
from graphssl.utils.errors import GraphSSLError
from graphssl.utils.progress import show_progress
from graphssl.utils.text import counted
from graphssl.utils.wording import say

MOST_SEEDS = 10_000


@dataclass(frozen=True)
class BenchmarkOptions(WorkerOptions):
    """A table of runs.

    Args:
        models: Names joined by commas, or "all". By default a set that is strong in each family.
        seeds: A count N for seeds 0 to N-1, a range such as 10-19, or a list such as 3,7.
        out: The folder of the runs.
        tune: Give every model this many trials on each split's validation nodes, in place of any preset.
        control: Also train the graph model that the verdict chooses on the graph with its nodes shuffled.
        dry_run: List the runs and their state, and train nothing.
        quiet: Print only errors.
    """

    models: Any = None
    seeds: Any = 10
    out: str = "runs/benchmark"
    tune: Whole = 0
    control: bool = True
    dry_run: bool = False
    quiet: bool = False


class Outcome(NamedTuple):
    records: list[Record]
    failures: int

    def require_success(self) -> None:
        if self.failures:
            total = self.failures + len(self.records)
            raise GraphSSLError(f"{self.failures} of {total} runs failed. Running this again tries only those.")


def run_benchmark(
    given: Flat, data_sets: Sequence[Any], known: Sequence[Record] = ()
) -> tuple[Outcome, BenchmarkOptions]:
    """`given` holds the settings that all of `data_sets` share. A run whose record is in `known` is not trained."""
    if in_sweep():
        raise GraphSSLError("A sweep's trial is one W&B run, so it must call `graphssl fit`, not `benchmark`.")
    models, seeds = _models(given.pop("models", None)), _seeds(given.pop("seeds", BenchmarkOptions.seeds))
    options, space = take_options(BenchmarkOptions, given), take_section("space", given)
    if space and not options.tune:
        raise GraphSSLError("A search space needs a number of trials. Add --tune 30.")
    out = Path(options.out).expanduser()
    cluster = _cluster(out, given, options)
    grid = Grid(out, space if options.tune else None, cluster.placement if cluster else None, options.quiet)
    if cluster and not options.dry_run:
        grid.embed_elsewhere = cluster.embed
    for data in data_sets or [None]:
        grid.add(models, seeds, given | merge({"data": data}) if data is not None else given)
    if not grid.plans:
        raise GraphSSLError(f"{grid.notes[-1]} No run is left: add auto to --models.")
    slots = [] if cluster else options.slots(grid.devices, grid.plans)
    if not options.quiet:
        say(*grid.notes, cluster.describe() if cluster else grid.devices.describe(jobs=len(slots)))
    if options.dry_run:
        say(*_states(grid, options))
        return Outcome([], 0), options
    with cluster or Pool(slots) as pool:
        plans = _tuned(grid, options, pool) if options.tune else grid.plans
        records, failures = _complete(plans, pool, "Runs", options, known)
        controlled = set[str]()
        # A model that equals its control gives way to the next, which then needs a control too.
        while options.control and (chosen := {run.identity for run in runs_to_control(records)} - controlled):
            controlled |= chosen
            controls = [grid.placed(plan.with_run(shuffle_graph=True)) for plan in plans if plan.identity in chosen]
            outcome = _complete(controls, pool, "Controls on the shuffled graph", options, known)
            records, failures = records + outcome.records, failures + outcome.failures
    log_folder(grid.plans[0].settings.wandb, grid.out, records)
    return Outcome(records, failures), options


def _cluster(out: Path, given: Flat, options: BenchmarkOptions) -> Cluster | None:
    """Takes the `slurm.*` settings out of `given`."""
    if given.get("slurm") is not None:
        raise GraphSSLError("--slurm must hold settings by name, as in --slurm.jobs 10.")
    if not (settings := take_section("slurm", given)):
        return None
    trainer = {name: value for name in TRAINER_DEFAULTS if (value := given.get(f"trainer.{name}")) is not None}
    slurm = Slurm(out / "slurm", settings, str(trainer.get("accelerator", "auto")))
    if not options.dry_run:
        slurm.check()
    return Cluster(slurm, options, trainer, options.quiet)


def _states(grid: Grid, options: BenchmarkOptions) -> Iterator[str]:
    """A line for each run. One that is still to be tuned has no folder yet."""
    searches = _searches(grid, options.tune) if options.tune else {}
    ended = {search for search in set(searches.values()) if search.replay({})}
    for plan in grid.plans:
        if (search := searches.get(plan.identity)) and search not in ended:
            yield f"to tune   {plan.title}"
        else:
            run = _with_best(plan, search, grid) if search else plan
            yield f"{'finished' if _finished(run) else 'to train'}  {run.title}  {run.folder.path}"


def _searches(grid: Grid, trials: int) -> dict[str, Search]:
    """For each plan. Each split has its own, because one split's validation nodes are another's test nodes."""
    by_split, by_plan = dict[str, Search](), {}
    for plan in grid.plans:
        if (base := plan.with_run(seed=0)).identity not in by_split:
            space = grid.spaces[plan.identity]
            log = grid.placed(base).folder.path.with_name(f"search-{base.identity[:8]}.jsonl")
            is_own_space = not space.keys() & (grid.user_space or {}).keys()
            by_split[base.identity] = Search(base, space, trials, log, tries_defaults=is_own_space)
        by_plan[plan.identity] = by_split[base.identity]
    return by_plan


def _tuned(grid: Grid, options: BenchmarkOptions, pool: Pool | Cluster) -> list[Plan]:
    by_plan = _searches(grid, options.tune)
    searches = list(dict.fromkeys(by_plan.values()))
    if isinstance(pool, Cluster):
        pool.run_searches(searches)
    else:
        run_searches(searches, pool, options.quiet)
    plans = [_with_best(plan, by_plan[plan.identity], grid) for plan in grid.plans]
    # The table will claim the same budget for every model, so the user must know who lost some of it.
    for name, own in grouped(searches, lambda search: search.base.settings.model.name).items():
        if failures := [message for search in own for message in search.failures.values()]:
            say(f"{name} failed in {counted(len(failures), 'trial')}. The first: {failures[0]}", to_stderr=True)
    return plans


def _with_best(plan: Plan, search: Search, grid: Grid) -> Plan:
    tuned = Tuned(search.budget, search.recipe, plan.variant_without(search.space)) if search.budget else None
    return grid.placed(replace(plan.with_options(search.best()), tuned=tuned))


def _complete(
    plans: Sequence[Plan], pool: Pool | Cluster, heading: str, options: BenchmarkOptions, known: Sequence[Record]
) -> Outcome:
    unique = {plan.identity: plan for plan in plans}
    records = {identity: record for identity, plan in unique.items() if (record := _finished(plan))}
    for identity, record in records.items():
        unique[identity].folder.note_reuse(record)
        log_finished(unique[identity].description, quiet=True)
    records = {record.identity: record for record in known if record.identity in unique} | records
    pending = [plan for identity, plan in unique.items() if identity not in records]
    if not options.quiet:
        say(f"{heading}: {len(records)} finished, {len(pending)} to train in {options.out}")
    with show_progress("run", len(pending), options.quiet) as update:
        for done, (plan, answer) in enumerate(pool.run(train, pending), start=1):
            if isinstance(answer, Failure):
                say(*f"error: {plan.title} failed: {answer.message}".splitlines(), to_stderr=True)
            else:
                records[plan.identity] = answer
            update(done, plan.title)
    return Outcome([records[identity] for identity in unique if identity in records], len(unique) - len(records))


def _finished(plan: Plan) -> Record | None:
    try:
        return plan.folder.finished_record()
    except GraphSSLError:  # Its job will fail with this message, and the others go on.
        return None


def items_of(value: Any) -> list[Any]:
    """The items of a list, or of names joined by commas. Anything else is one item."""
    if isinstance(value, str):
        return list(dict.fromkeys(listed(value)))
    return value if isinstance(value, list) else [value]


def _models(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return list(value)
    return list(MODELS) if value == "all" else items_of(value or "") or list(DEFAULT_MODELS)


def _seeds(value: Any) -> Sequence[int]:
    value = value.tolist() if hasattr(value, "tolist") else value
    text = f"{','.join(map(str, value))}," if isinstance(value, list | tuple) else str(value).replace(" ", "")
    seeds: Sequence[int] = value if isinstance(value, range) else []
    if text.isdecimal():
        seeds = range(int(text))
    elif span := re.fullmatch(r"(\d+)-(\d+)", text):
        seeds = range(int(span[1]), int(span[2]) + 1)
    elif re.fullmatch(r"(\d+,)+\d*", text):
        seeds = [int(seed) for seed in items_of(text)]
    if not seeds or seeds[MOST_SEEDS:] or not 0 <= min(seeds) <= max(seeds) < 2**32:
        raise GraphSSLError(
            f"--seeds cannot be '{value}'. Give a count of up to {MOST_SEEDS:,}, a range such as 10-19, or a list."
        )
    return seeds
