"""Lightning's Trainer, as it comes, for a run with callbacks, loggers, Trainer flags, hooks or several devices."""

import signal
import sys
import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, cast

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.callbacks import Checkpoint, LambdaCallback, ProgressBar, Timer
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch import Tensor

from graphssl.data.tensors.batches import Batch
from graphssl.training.network import Network
from graphssl.training.resuming import Saver
from graphssl.training.seeding import seed_step
from graphssl.training.selection import Selection
from graphssl.training.task import Task
from graphssl.training.weights import RESTART, read_checkpoint, write_checkpoint
from graphssl.utils.errors import GraphSSLError, unknown
from graphssl.utils.interrupts import Interrupted


class BestWeights(Callback):
    """Hands each validation to a `Selection`, and ends `fit` with the best weights loaded."""

    def __init__(self, selection: Selection) -> None:
        self.selection, self.losses = selection, dict[str, Tensor]()

    def on_train_batch_end(self, trainer: Trainer, pl_module: LightningModule, outputs: Any, *_: Any) -> None:
        terms = outputs if isinstance(outputs, Mapping) else {}
        self.losses = {name: loss for name, loss in terms.items() if name.startswith("loss_")}

    def on_validation_batch_end(self, trainer: Trainer, pl_module: Any, outputs: Any, batch: Batch, *_: Any) -> None:
        if trainer.state.fn == "fit" and not trainer.sanity_checking:
            # A `validation_step` of the user's need not return the logits.
            self._record(trainer, outputs if isinstance(outputs, Tensor) else pl_module.logits_of_all_ranks(batch))

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        history = self.selection.history
        if _is_validation_due(trainer) and not (history and history[-1]["step"] == pl_module.steps_done):
            self._record(trainer, None)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.selection.weights:
            pl_module.load_state_dict(self.selection.weights)

    def state_dict(self) -> dict[str, Any]:
        return self.selection.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.selection.load_state_dict(state_dict)

    def _record(self, trainer: Trainer, logits: Tensor | None) -> None:
        network = cast(Network, trainer.lightning_module)
        losses = {name: float(trainer.strategy.reduce(loss.double())) for name, loss in self.losses.items()}
        logits = logits if network.steps_done > network.training_schedule.pretraining_steps else None
        self.selection.add(trainer.current_epoch + 1, network.steps_done, losses, logits, network.copy_of_weights)
        trainer.should_stop |= self.selection.has_ended


class OptimizedWeights(Callback):
    """Repeats the check of the network's own hook, which a subclass may have replaced."""

    def on_train_start(self, trainer: Trainer, pl_module: Any) -> None:
        pl_module.require_optimized_weights(trainer.optimizers)


class PlateauSteps(Callback):
    """Steps a `ReduceLROnPlateau` that follows a validation score, whenever a validation counts.

    Lightning would step it in epochs that have no score, during pretraining, and only after the epoch was saved.
    """

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.frequencies = []
        for config in trainer.lr_scheduler_configs if pl_module.automatic_optimization else ():
            if config.reduce_on_plateau and str(config.monitor).startswith("val_"):
                self.frequencies.append((config, config.frequency if config.interval == "epoch" else 1))
                config.frequency = sys.maxsize

    def on_train_epoch_end(self, trainer: Trainer, pl_module: Any) -> None:
        if not _is_validation_due(trainer) or pl_module.steps_done <= pl_module.training_schedule.pretraining_steps:
            return
        for config, frequency in self.frequencies:
            score = trainer.callback_metrics.get(str(config.monitor))
            if score is None and config.strict and any(trainer.num_val_batches):
                raise unknown("score for ReduceLROnPlateau", str(config.monitor), trainer.callback_metrics)
            if score is not None and (trainer.current_epoch + 1) % frequency == 0:
                pl_module.lr_scheduler_step(config.scheduler, score)


class Resumable(Callback):
    """Seeds each step, and lets a `Saver` save and stop between epochs."""

    def __init__(self, saver: Saver) -> None:
        self.saver = saver

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.should_stop |= self.saver.has_ended  # Lightning forgets that a callback had asked it to stop.
        # Lightning has just added its own handler, which exits with status 0 and can hang under DDP.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda number, _: self.saver.on_signal(number))

    def on_train_batch_start(self, trainer: Trainer, pl_module: LightningModule, batch: Batch, batch_idx: int) -> None:
        seed_step(batch)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.saver.has_ended = trainer.should_stop
        is_due, stop_signal = self.saver.is_due, self.saver.received_signal
        if trainer.world_size > 1:  # All ranks must save and stop together.
            if not _is_validation_due(trainer):
                return  # A vote waits for the device, so it is held only when validation waits anyway.
            votes = torch.tensor([stop_signal, is_due], device=pl_module.device)
            torch.distributed.all_reduce(votes, torch.distributed.ReduceOp.MAX)
            stop_signal, is_due = votes.tolist()
        if is_due or stop_signal:
            self.saver.save(partial(trainer.save_checkpoint, weights_only=False), stop_signal)

    def state_dict(self) -> dict[str, Any]:
        return self.saver.state_dict()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.saver.load_state_dict(state_dict)


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer goes through the temp folder, and a kill during that move corrupts the file."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_checkpoint(checkpoint, Path(path))

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return read_checkpoint(Path(path), RESTART)


class TrainerLoop:
    def __init__(self, network: Network, task: Task, selection: Selection, saver: Saver) -> None:
        self.network, self.task = network, task
        self.callbacks: list[Callback] = [BestWeights(selection), *task.callbacks]
        self.callbacks += [OptimizedWeights(), PlateauSteps(), Resumable(saver)]

    def run(self, epochs: int, resume_from: Path | None) -> int:
        """Train, and return the last epoch."""
        trainer, data = self._trainer(epochs), self.task.data
        try:
            trainer.fit(self.network, datamodule=data, ckpt_path=resume_from)
        except SIGTERMException as error:
            raise Interrupted(signal.SIGTERM) from error
        except (MisconfigurationException, ValueError) as error:
            if not any(flag in str(error) for flag in self.task.trainer):
                raise
            raise _refused(error) from error
        finally:
            # These references form a cycle, which would keep the graph and the optimiser's state on the device.
            trainer.strategy.optimizers, self.network.trainer, data.trainer = [], None, None
        return trainer.current_epoch

    @property
    def is_out_of_time(self) -> bool:
        return any(isinstance(each, Timer) and (each.time_remaining() or 0) < 0 for each in self.callbacks)

    def _trainer(self, epochs: int) -> Trainer:
        task, callbacks = self.task, self.callbacks
        if task.placement.world_size > 1:  # Lightning chooses its own number of threads when it starts the ranks.
            threads = torch.get_num_threads()
            callbacks.append(LambdaCallback(on_train_start=lambda *_: torch.set_num_threads(threads)))
        arguments: dict[str, Any] = {
            **self.network.trainer_defaults(epochs),
            "num_sanity_val_steps": 0,
            "enable_model_summary": False,
            "log_every_n_steps": 1,
            **task.trainer,
            **task.placement.trainer_arguments(),
            "callbacks": callbacks,
            "logger": list(task.loggers) or False,
            "default_root_dir": task.state and task.state.parent,
            "enable_checkpointing": any(isinstance(each, Checkpoint) for each in callbacks),
            "enable_progress_bar": any(isinstance(each, ProgressBar) for each in callbacks),
            "use_distributed_sampler": False,
        }
        arguments["plugins"].append(AtomicCheckpointIO())
        try:
            return Trainer(**arguments)
        except (MisconfigurationException, ValueError, TypeError) as error:
            raise _refused(error) from error


def _is_validation_due(trainer: Trainer) -> bool:
    return (trainer.current_epoch + 1) % (trainer.check_val_every_n_epoch or 1) == 0


def _refused(error: Exception) -> GraphSSLError:
    return GraphSSLError(f"Lightning refused the Trainer's settings: {' '.join(str(error).split())}")
