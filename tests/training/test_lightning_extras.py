"""The user's own callbacks and loggers, and what a fit leaves behind in the process."""

import gc
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, LambdaCallback, ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toy import short, toy_source

import graphssl
from graphssl.data.tensors.device_graph import DeviceGraph


def test_early_stopping_and_tensorboard_work_beside_the_run_folder():
    def fit(patience, **extras):
        stop = EarlyStopping("val_accuracy", mode="max", patience=patience)
        return graphssl.fit("gcn", toy_source(), callbacks=[stop, ModelCheckpoint("saved")], **extras)

    logger = TensorBoardLogger("board")
    result = fit(3, logger=logger)
    curves = pd.read_csv(result.folder / "metrics.csv")
    assert len(curves) == curves["val_accuracy"].idxmax() + 1 + 3 < 200
    logged = EventAccumulator(logger.log_dir).Reload().Scalars("val_loss")
    assert [event.value for event in logged] == pytest.approx(curves["val_loss"].tolist(), rel=1e-4)
    assert list(Path("saved").glob("*.ckpt"))
    assert "callbacks=EarlyStopping" in result.variant
    assert fit(3).identity == result.identity != fit(9).identity


def test_a_callbacks_code_and_private_settings_tell_runs_apart():
    def stopped_at(epoch):
        def stop(trainer, model):
            trainer.should_stop = trainer.current_epoch + 1 == epoch

        result = graphssl.fit("gcn", toy_source(), callbacks=LambdaCallback(on_train_epoch_end=stop), quiet=True)
        return len(pd.read_csv(result.folder / "metrics.csv"))

    assert [stopped_at(2), stopped_at(5)] == [2, 5]


def test_a_model_without_one_trainer_says_that_it_takes_no_callbacks():
    with pytest.raises(graphssl.GraphSSLError, match="Name a network"):
        graphssl.fit("trees", toy_source(), callbacks=EarlyStopping("val_loss"))


def test_patience_ends_a_run():
    result = graphssl.fit({"name": "mlp", "patience": 10, "lr": 0.1}, toy_source())
    curves = pd.read_csv(result.folder / "metrics.csv", index_col="epoch")
    assert curves.index[-1] == max(result.best_epoch, curves["val_loss"].idxmin()) + 10


def test_a_fit_leaves_no_graph_flag_or_seed_behind():
    def state():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = state()
    gc.collect()
    gc.disable()  # What only the collector can free would stay on a GPU for many runs.
    try:
        graphssl.fit(short("gcn"), toy_source(), trainer={"deterministic": True})
        held = [each for each in gc.get_objects() if type(each) is DeviceGraph and each.cache]
    finally:
        gc.enable()
    assert not held
    assert not torch.are_deterministic_algorithms_enabled()
    assert state() == before
