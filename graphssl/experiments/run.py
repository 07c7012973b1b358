"""One run, from its plan to its record."""

import json
import math
import signal
import time
from contextlib import ExitStack
from dataclasses import asdict
from typing import Any

import torch
import yaml
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.utilities.exceptions import SIGTERMException

from graphssl.data.datamodule import GraphDataModule
from graphssl.data.summary import describe, describe_inductive
from graphssl.errors import GraphSSLError
from graphssl.escape import terminal_text
from graphssl.experiments.plan import Plan
from graphssl.experiments.progress import show_progress
from graphssl.experiments.scoring import make_record
from graphssl.files import write_text
from graphssl.interrupts import Interrupted, handling_signals
from graphssl.models.base import NodeClassifier
from graphssl.runs.folder import BEST_FILE, CONFIG_FILE, RESUME_FILE
from graphssl.runs.record import RESULT_FILE, Record, read_record
from graphssl.runs.tables import write_metrics, write_outputs
from graphssl.tracking.tracker import log_finished, track
from graphssl.training.checkpoints import AtomicCheckpointIO, Resumable
from graphssl.training.noise import quiet_libraries
from graphssl.training.resources import cpu_threads, reusing_freed_memory
from graphssl.training.selection import BestWeights, Row


def train(plan: Plan) -> Record:
    """Train, or resume, or return the record of the same run if it has already finished in its folder."""
    with quiet_libraries(), cpu_threads(plan.settings.run.threads), torch.random.fork_rng(devices=[]):
        try:
            return _Run(plan).execute()
        except (MemoryError, RuntimeError) as error:
            if not (isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)):
                raise
            raise GraphSSLError("Out of memory. Make the model smaller, or set --data.batch_size.") from error


class _Run:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.settings, self.path = plan, plan.settings, plan.folder.path
        saves = self.settings.trainer.get("enable_checkpointing", True)
        self.resumable = Resumable(self.path / RESUME_FILE if saves else None, time.perf_counter())
        self.best = BestWeights()
        data = self.settings.data
        self.data = GraphDataModule(plan.graph, batch_size=data.batch_size, fanout=data.fanout)
        torch.default_generator.manual_seed(self.settings.run.seed)
        self.model: NodeClassifier = plan.entry.module(self.data.shape, **self.settings.model_options)
        self.model.logs_to_trainer = False
        self.trainer = self._build_trainer()

    def execute(self) -> Record:
        folder, source = self.plan.folder, self.plan.graph.source
        with ExitStack() as stack:
            if self.trainer.is_global_zero and not folder.finished_record():
                manifest = {"class_names": source.class_names, "encoder": self.plan.graph.encoder}
                stack.enter_context(folder.claimed(manifest))
            if record := folder.finished_record():
                self._say("This run has already finished.", *self._summary(record))
                if self.trainer.is_global_zero:
                    log_finished(*self.plan.tracking, self.settings.run.quiet)
            elif self.trainer.is_global_zero:
                self._say(*self._summary(self._lead()))
            else:
                self._fit()
        if not record:
            self.trainer.strategy.barrier()
        return record or read_record(self.path)

    def _lead(self) -> Record:
        """The work of rank 0, which alone prints, logs and writes."""
        plan, config = self.plan, self.settings.config()
        self._say(*describe(plan.graph))
        if plan.entry.inductive and plan.entry.family == "joint":
            self._say(describe_inductive(plan.graph))
        if (self.path / RESUME_FILE).exists():
            self._say(f"Resuming from {self.path / RESUME_FILE}")
        write_text(self.path / CONFIG_FILE, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        quiet = self.settings.run.quiet or self.settings.trainer.get("enable_progress_bar") is False
        with track(*plan.tracking, self.settings.run.quiet) as tracker:
            with show_progress("epoch", max(0, self.trainer.max_epochs or 0), quiet) as update:
                self.best.listeners = [tracker.log, lambda row: update(int(row["epoch"]), _status(row))]
                self._fit()
            if self.trainer.should_stop:
                self._say(f"--trainer.max_time ended training at epoch {self.trainer.current_epoch}.")
            record = self._write_results()
            tracker.log_result(record)
        return record

    def _build_trainer(self) -> Trainer:
        flags, threads = self.settings.trainer, self.settings.run.threads
        arguments: dict[str, Any] = {
            **self.model.trainer_defaults(self._epochs()),
            "num_sanity_val_steps": 0,
            "enable_model_summary": False,
            **flags,
            **self.plan.placement.trainer_arguments(),
            "callbacks": [self.best, self.resumable],
            "default_root_dir": self.path,
            **dict.fromkeys(
                ("logger", "enable_checkpointing", "enable_progress_bar", "use_distributed_sampler"), False
            ),
        }
        if threads:  # Lightning chooses its own number when it starts several processes.
            arguments["callbacks"].append(LambdaCallback(on_train_start=lambda *_: torch.set_num_threads(threads)))
        arguments["plugins"].append(AtomicCheckpointIO())
        try:
            return Trainer(**arguments)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise _refused(error) from error

    def _epochs(self) -> int:
        """The model's schedule, unless the Trainer's flags set another length."""
        flags, model = self.settings.trainer, self.model
        if "max_epochs" in flags:
            return flags["max_epochs"]
        updates_per_epoch = math.ceil(model.steps_per_epoch / flags.get("accumulate_grad_batches", 1))
        most, least = (math.ceil(flags.get(key, 0) / updates_per_epoch) for key in ("max_steps", "min_steps"))
        return most if most > 0 else max(model.trainer_defaults()["max_epochs"], least, flags.get("min_epochs", 0))

    def _fit(self) -> None:
        resume_from = self.path / RESUME_FILE
        try:
            with handling_signals(self.resumable.on_signal), reusing_freed_memory():
                self.trainer.fit(
                    self.model, datamodule=self.data, ckpt_path=resume_from if resume_from.exists() else None
                )
        except SIGTERMException as error:
            raise Interrupted(signal.SIGTERM) from error
        except (MisconfigurationException, ValueError) as error:
            if not any(flag in str(error) for flag in self.settings.trainer):
                raise
            raise _refused(error) from error
        if self.resumable.received_signal:
            raise Interrupted(self.resumable.received_signal)
        if not self.model.is_past_pretraining:
            raise GraphSSLError(
                f"Training stopped at step {self.model.steps_done}, before the classifier's first step "
                f"({self.model.pretraining_steps + 1}). Raise the --trainer limit, or shorten the model's own "
                f"schedule: see `graphssl fit --model {self.settings.model} --help`."
            )
        self.best.restore(self.model)
        for optimizer in self.trainer.optimizers:
            optimizer.state.clear()  # Twice the size of the model, and prediction needs the room.
        self.trainer.save_checkpoint(self.path / BEST_FILE, weights_only=True)

    def _write_results(self) -> Record:
        device = self.trainer.strategy.root_device
        logits, embeddings = self.model.to(device).classify(self.data.on_device(device))
        if not logits.isfinite().all():
            raise GraphSSLError("Training diverged: the final predictions are not finite. Lower --model.lr.")
        write_outputs(
            self.path,
            self.plan.graph,
            logits.softmax(1).numpy(),
            logits.argmax(1).numpy(),
            embeddings.numpy(),
        )
        write_metrics(self.path, self.best.history)
        best_epoch = int(self.best.best_row["epoch"]) if self.best.best_row else self.trainer.current_epoch
        record = make_record(self.plan, logits, device, best_epoch, self.resumable.seconds)
        write_text(self.path / RESULT_FILE, json.dumps(asdict(record), indent=2) + "\n")
        (self.path / RESUME_FILE).unlink(missing_ok=True)
        return record

    def _summary(self, record: Record) -> list[str]:
        lines = [
            f"{record.model} on {record.data}, seed {record.seed}: {record.train_seconds:.1f} s, "
            f"weights of epoch {record.best_epoch}"
        ]
        if record.val_accuracy is not None:
            lines.append(f"  validation  accuracy {record.val_accuracy:.1%}, macro-F1 {record.val_macro_f1:.1%}")
        if record.test_accuracy is not None:
            lines.append(
                f"  test        accuracy {record.test_accuracy:.1%}, macro-F1 {record.test_macro_f1:.1%} "
                f"(majority class {record.majority_accuracy:.1%})"
            )
        return [*lines, f"  saved in {self.path}"]

    def _say(self, *lines: str) -> None:
        if self.trainer.is_global_zero and not self.settings.run.quiet:
            print("\n".join(map(terminal_text, lines)), flush=True)


def _status(row: Row) -> str:
    losses = [value for name, value in row.items() if name.startswith("loss_")]
    parts = [f"loss {row.get('loss_supervised', sum(losses)):.3f}"] if losses else []
    if "val_accuracy" in row:
        parts.append(f"validation accuracy {row['val_accuracy']:.1%}")
    elif losses and "loss_supervised" not in row:
        parts.append("pretraining")
    return "  ".join(parts)


def _refused(error: Exception) -> GraphSSLError:
    return GraphSSLError(f"Lightning refused the --trainer flags: {' '.join(str(error).split())}")
