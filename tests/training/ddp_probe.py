"""Runs `graphssl fit`, and saves what each rank saw: its first targets and gradients, and its last weights."""

import sys

import torch

from graphssl.cli import main
from graphssl.training.trainer_loop import BestWeights

seen = {}


def on_train_batch_start(self, trainer, model, batch, batch_idx):
    seen.setdefault("targets", batch.nodes.tolist())


def on_before_optimizer_step(self, trainer, model, optimizer):
    gradients = {name: weight.grad.clone() for name, weight in model.named_parameters() if weight.grad is not None}
    seen.setdefault("gradients", gradients)


def on_train_end(self, trainer, model):
    torch.save({**seen, "weights": model.state_dict()}, f"rank{trainer.global_rank}of{trainer.world_size}.pt")


if __name__ == "__main__":
    for hook in (on_train_batch_start, on_before_optimizer_step, on_train_end):
        setattr(BestWeights, hook.__name__, hook)
    sys.exit(main(sys.argv[1:]))
