"""GCN and Planetoid on Cora, under your own Lightning Trainer, with their curves in Weights & Biases."""

import lightning
import torch
import wandb
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import WandbLogger

from graphssl import GraphDataModule
from graphssl.models import GCN, PlanetoidT, preset

for network in (GCN, PlanetoidT):
    lightning.seed_everything(0)
    data = GraphDataModule("cora")
    model = network(data.shape, **preset(network, "cora"))
    # Once you have run `wandb login`, drop `offline`.
    logger = WandbLogger(network.__name__, project="graphssl-examples", offline=True)
    trainer = lightning.Trainer(
        **model.trainer_defaults(),
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        devices=1,
        logger=logger,
        log_every_n_steps=1,
        callbacks=[ModelCheckpoint(monitor="val_accuracy", mode="max")],
        enable_progress_bar=False,
    )
    trainer.fit(model, datamodule=data)
    trainer.test(datamodule=data, ckpt_path="best")
    wandb.finish()  # Otherwise the next logger would continue this run.
