"""What the two loops need of a network: its schedule, its steps and its checkpoint."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, reduce
from typing import Any

import lightning
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import Metric, MetricCollection

from graphssl.data.datamodule import Shape
from graphssl.data.tensors.batches import Batch
from graphssl.training.own_metrics import OwnMetrics
from graphssl.training.schedule import Phase, Schedule
from graphssl.training.selection import Criterion, Weights
from graphssl.utils.errors import GraphSSLError


class Network(LightningModule):
    """A LightningModule that follows a `Schedule`. The plain loop calls the same methods that these hooks call."""

    shape: Shape
    selection_criterion: Criterion

    # The short way to state a schedule. See `Schedule` for their meaning.
    epochs: int | None = None
    steps: int | None = None
    validation_interval: int = 1
    patience: int | None = None
    schedule_warmup: int = 0

    def __init__(self) -> None:
        super().__init__()
        self.seed, self.steps_done, self.schedule_scale = torch.initial_seed(), 0, 1.0

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The terms of a step's loss, already weighted."""
        raise NotImplementedError

    def after_step(self, batch: Batch) -> None:
        """Whatever follows the optimiser's step, such as moving an average of the weights."""

    def configure_metrics(self) -> Mapping[str, Metric] | MetricCollection:
        """Further scores for the curves and the record, as torchmetrics by name."""
        return {}

    @cached_property
    def own_metrics(self) -> OwnMetrics:
        return OwnMetrics(self.configure_metrics(), self.selection_criterion.head.target)

    def training_phases(self) -> list[Phase]:
        """The phases of training, in order. By default there is one, which minimises `losses`."""
        if length := self.epochs or self.steps:
            return [Phase(self.losses, length)]
        raise GraphSSLError(f"{type(self).__name__} has no schedule. Set self.epochs or self.steps in its constructor.")

    @property
    def training_schedule(self) -> Schedule:
        phases, per_pass = tuple(self.training_phases()), self.shape["steps_per_epoch"]
        whole = Schedule(
            phases, per_pass, bool(self.epochs), self.validation_interval, self.patience, self.schedule_warmup
        )
        return whole.scaled(self.schedule_scale)

    def trainer_defaults(self, epochs: int | None = None) -> dict[str, Any]:
        """The model's schedule, as arguments for a `Trainer`."""
        schedule = self.training_schedule
        epochs = schedule.epochs if epochs is None else epochs
        return {
            "max_epochs": epochs,
            "limit_train_batches": schedule.steps_per_epoch,
            "check_val_every_n_epoch": schedule.epochs_per_validation(epochs),
        }

    def adam(self, groups: Any, lr: float, weight_decay: float = 0.0, clips: bool = False) -> torch.optim.Adam:
        """Adam in one kernel, which a GPU can replay. `clips` says that the model clips its own gradients."""
        is_fused = True
        with suppress(RuntimeError):  # The plain loop has no Trainer.
            # Under mixed precision, Lightning cannot clip the gradients of a fused optimiser.
            is_fused = self.trainer.precision == "32-true" or not (clips or self.trainer.gradient_clip_val)
        is_capturable = is_fused and self.device.type == "cuda"
        return torch.optim.Adam(groups, lr, weight_decay=weight_decay, fused=is_fused, capturable=is_capturable)

    def weights_except(self, *claimed: nn.Parameter) -> list[nn.Parameter]:
        """All other weights, for an optimiser's last group. Those that a subclass adds are then trained too."""
        taken = set(claimed)
        return [weight for weight in self.parameters() if weight not in taken]

    def require_optimized_weights(self, optimizers: Iterable[torch.optim.Optimizer]) -> None:
        """A weight that no optimiser holds would keep its random start, and the score would still look believable."""
        held = [weight for each in optimizers for group in each.param_groups for weight in group["params"]]
        forgotten = {weight for weight in self.weights_except(*held) if weight.requires_grad}
        if names := [name for name, weight in self.named_parameters() if weight in forgotten]:
            raise GraphSSLError(
                f"{type(self).__name__} has weights that are in no optimiser, and so would never train: "
                f"{', '.join(names)}. Add them in configure_optimizers, or freeze them with requires_grad_(False)."
            )

    def on_train_start(self) -> None:
        self.require_optimized_weights(self.trainer.optimizers)

    def training_step(self, batch: Batch, batch_idx: int) -> dict[str, Tensor] | None:
        total, terms = summed(self.training_schedule.losses_at(batch.step)(batch))
        self.steps_done = batch.step + 1
        self.log_dict(terms, batch_size=len(batch.all_nodes))
        return None if total is None else {"loss": total, **terms}

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        self.after_step(batch)

    def validation_step(self, batch: Batch, batch_idx: int) -> Tensor:
        return self._scored("val", batch)

    def test_step(self, batch: Batch, batch_idx: int) -> Tensor:
        return self._scored("test", batch)

    def predict_step(self, batch: Batch, batch_idx: int) -> Tensor:
        """Uncalibrated probabilities, or the number in the label's units."""
        logits = self(batch).float()
        return logits.new_tensor(batch.graph.head.target.estimates(logits.detach().cpu().numpy()))

    def logits_of_all_ranks(self, batch: Batch) -> Tensor:
        """On the CPU. Each rank fills in its own rows, so every node counts once."""
        logits = self(batch).float()
        if batch.world_size > 1:
            together = logits.new_zeros(len(batch.all_nodes), logits.shape[1])
            together[batch.share] = logits
            logits = self.trainer.strategy.reduce(together, reduce_op="sum")
        return logits.cpu()

    def copy_of_weights(self) -> Weights:
        return {name: tensor.clone() for name, tensor in self._weights().items()}

    def as_checkpoint(self) -> dict[str, Any]:
        """What `load_from_checkpoint` reads."""
        checkpoint = {
            "pytorch-lightning_version": lightning.__version__,
            "state_dict": self._weights(),
            self.CHECKPOINT_HYPER_PARAMS_NAME: "kwargs",
            self.CHECKPOINT_HYPER_PARAMS_KEY: dict(self.hparams),
        }
        self.on_save_checkpoint(checkpoint)
        return checkpoint

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(seed=self.seed, steps_done=self.steps_done)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.seed, self.steps_done = checkpoint["seed"], checkpoint["steps_done"]

    def _weights(self) -> Weights:
        weights = self.state_dict()
        if unused := [name for name, tensor in weights.items() if torch.nn.parameter.is_lazy(tensor)]:
            raise GraphSSLError(
                f"The lazy weight {unused[0]} was never used, so its size is unknown. If its layer reads edge weights "
                "or columns, give the data some. Otherwise remove the layer, or give its size in place of -1."
            )
        return weights

    def _scored(self, part: str, batch: Batch) -> Tensor:
        logits, labels = self.logits_of_all_ranks(batch), batch.all_labels.cpu()
        scores = self.selection_criterion.scores(logits, labels) | self.own_metrics.of_logits(logits, labels)
        self.log_dict({f"{part}_{name}": value for name, value in scores.items()}, batch_size=1, sync_dist=True)
        return logits


def summed(losses: dict[str, Tensor]) -> tuple[Tensor | None, dict[str, Tensor]]:
    """The loss to minimise, if there is one, and its terms under the names of their curves."""
    return reduce(torch.add, losses.values()) if losses else None, {
        f"loss_{name}": loss.detach() for name, loss in losses.items()
    }
