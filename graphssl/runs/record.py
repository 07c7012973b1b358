"""The record of a finished run: `result.json`."""

import base64
import json
import zlib
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, get_origin

import numpy as np

from graphssl.families import FAMILIES
from graphssl.metrics import METRICS, SCALES, Metric
from graphssl.runs.migrations import FORMAT, upgrade_record
from graphssl.targets import TARGETS
from graphssl.utils.errors import GraphSSLError

RESULT_FILE = "result.json"
REUSED_FILE = "reused_at.txt"  # Beside the result, which is never rewritten.
NODE_GROUPS = 256  # `test_influence` has a value for each group, so its size does not grow with the graph
SINGLE = "f4:"  # marks influences that half precision cannot hold

ScoreKind = Literal["val", "test", "majority"]


@dataclass(frozen=True)
class Record:
    """What a run scored, and enough about it to know which other runs it may be compared with.

    Attributes:
        identity: A hash of the settings, the seed, the data and the method's version.
        family: "features", "graph" or "joint".
        inductive: Whether the model trained without the validation and test nodes.
        variant: The settings that differ from the preset, as "key=value, ...". Empty for a default run.
        recipe: A hash of the resolved training settings and the method's version, without seeds or data.
        source_fingerprint: A hash of the data set, the same for all of its splits.
        fingerprint: A hash of the data as split and encoded.
        setup: A hash of the column roles that the user chose and of the splits that they gave. Empty with neither.
        split: "public" (that of a built-in data set), "given" (the user's own) or "random".
        split_seed: None unless nodes were drawn at random.
        split_index: Which of several fixed splits this is. None if there are not several.
        labels_per_class: None unless the run asked for a number.
        metric: The data set's metric, which `val_score` and `test_score` are in.
        val_score: Like every score, a fraction unless it is in the label's units. None without validation nodes.
        expected_score: An estimate of the score on the unlabelled nodes. None if there are none, or if too few
            held-out nodes resemble them.
        unlabelled_differ_by: What the unlabelled nodes have that sets them apart from the held-out ones, in words.
        test_calibration_error: The expected calibration error, over ten equal bins.
        test_coverage: The share of the test numbers that lie inside their 90% intervals.
        task: "classification", "multilabel" or "regression". The scores of the other tasks are None.
        control: "shuffled" if the model was trained on the graph with its nodes permuted.
        trials: How many candidates the benchmark tried on this split to choose the settings. 0 without tuning.
        linear: Whether the model is linear in the features.
        code: A hash of the model's code, if the model is not part of graphssl.
        majority_accuracy: The test accuracy of always predicting the commonest training class. The other
            `majority_` fields are the same answer's other scores. For numbers, that answer is the training mean.
        test_nodes: `pack_bits` of a mask over all nodes.
        test_correct: `pack_bits` of whether each test node, in node order, got the right class or the right list, or
            lay inside its interval.
        test_influence: For each metric but accuracy, `pack_fractions` of the test nodes' `influence` on the score,
            summed within fixed random groups of nodes. It is empty if the run did not store it.
        own_scores: Those of a network's `configure_metrics`, as val_NAME and test_NAME.
        test_hit_worth: For each F1, the most that it would rise with one more hit. Empty if the run did not store it.
        train_share: The share of the labelled nodes that are training nodes. None if it is not known.
        train_seconds: All work after the graph is loaded, summed over resumed attempts.
        parameters: A network's weights, the trees' leaves, or the sum over an ensemble's members.
        peak_memory: The most bytes in use during the run: on its GPU, or else by its whole process.
        finished_at: The time in UTC, which tells the newer of two versions of a model. Empty if it is not known.
        reused_at: When a command last asked for this finished run of the user's model. After an edit is reverted,
            this makes the earlier code the newer version again.
        model_version: The `version` of a built-in model's class. 0 for any other model, or if it is not known.
        model_file: For a model that is not part of graphssl, how it was named, without any folders.
        data_options: The `--data.*` settings that were changed, but for paths and those that have a field here.
        left_out: The columns that no model was given, each with the reason.
    """

    format: int
    identity: str
    model: str
    family: str
    inductive: bool
    variant: str
    recipe: str
    data: str
    source_fingerprint: str
    fingerprint: str
    split: str
    split_seed: int | None
    labels_per_class: int | None
    seed: int
    val_accuracy: float | None
    val_macro_f1: float | None
    test_accuracy: float | None
    test_macro_f1: float | None
    majority_accuracy: float | None
    test_nodes: str
    test_correct: str
    train_seconds: float
    best_epoch: int
    metric: str
    val_score: float | None
    test_score: float | None
    val_roc_auc: float | None = None
    test_roc_auc: float | None = None
    val_average_precision: float | None = None
    test_average_precision: float | None = None
    majority_macro_f1: float | None = None
    majority_roc_auc: float | None = None
    majority_average_precision: float | None = None
    val_micro_f1: float | None = None
    test_micro_f1: float | None = None
    majority_micro_f1: float | None = None
    val_r2: float | None = None
    test_r2: float | None = None
    majority_r2: float | None = None
    val_mae: float | None = None
    test_mae: float | None = None
    majority_mae: float | None = None
    val_rmse: float | None = None
    test_rmse: float | None = None
    majority_rmse: float | None = None
    test_coverage: float | None = None
    task: str = "classification"
    test_influence: dict[str, str] = field(default_factory=dict)
    own_scores: dict[str, float] = field(default_factory=dict)
    test_hit_worth: dict[str, float] = field(default_factory=dict)
    train_share: float | None = None
    test_calibration_error: float | None = None
    expected_score: float | None = None
    unlabelled_differ_by: str = ""
    setup: str = ""
    split_index: int | None = None
    control: str | None = None
    trials: int = 0
    linear: bool = False
    code: str = ""
    git_revision: str | None = None
    hardware: str = ""
    threads: int = 0
    versions: dict[str, Any] = field(default_factory=dict)
    parameters: int | None = None
    peak_memory: int | None = None
    finished_at: str = ""
    reused_at: str = field(default="", compare=False)
    model_version: int = 0
    model_file: str = ""
    has_features: bool = True
    data_options: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def is_tested(self) -> bool:
        return any(self.score("test", metric) is not None for metric in METRICS)

    def score(self, of: ScoreKind, metric: Metric) -> float | None:
        return getattr(self, f"{of}_{metric}")


def pack_bits(mask: np.ndarray) -> str:
    """A boolean vector as "LENGTH:BASE64", deflated."""
    return f"{len(mask)}:{base64.b64encode(zlib.compress(np.packbits(mask).tobytes())).decode()}"


def unpack_bits(text: str) -> np.ndarray:
    length, payload = text.split(":")
    packed = np.frombuffer(zlib.decompress(base64.b64decode(payload)), np.uint8)
    return np.unpackbits(packed, count=int(length)).astype(bool)


def pack_fractions(values: np.ndarray) -> str:
    """Half-precision floats as base64. They are stored in percent, so that the smallest keep their digits."""
    if values.any() and not 1e-6 < abs(values).max() < 600:
        return SINGLE + base64.b64encode((100 * values).astype("<f4").tobytes()).decode()
    return base64.b64encode((100 * values).astype("<f2").tobytes()).decode()


def unpack_fractions(text: str) -> np.ndarray:
    precision = "<f4" if text.startswith(SINGLE) else "<f2"
    return np.frombuffer(base64.b64decode(text.removeprefix(SINGLE)), precision).astype(float) / 100


def read_record(path: str | Path) -> Record:
    """The record in one `result.json`, given the file or its run folder."""
    file = Path(path) / RESULT_FILE if Path(path).is_dir() else Path(path)
    record = parse_record(read_bytes(file), where=str(file))
    with suppress(OSError, ValueError):
        return replace(record, reused_at=file.with_name(REUSED_FILE).read_text("ascii").strip())
    return record


def timestamp() -> str:
    """The time in UTC, as text that sorts."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def read_bytes(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise GraphSSLError(
            f"Cannot read {file}: {error.strerror}. Check the path, and that the run has finished."
        ) from error


def parse_record(text: bytes, where: str) -> Record:
    try:
        values = json.loads(text)
        if not isinstance(values, dict):
            raise ValueError("it holds no JSON object")
        if isinstance(values.get("format"), int) and values["format"] > FORMAT:
            raise GraphSSLError(
                f"{where} has format {values['format']}, newer than this graphssl reads ({FORMAT}). Upgrade graphssl."
            )
        return _checked(upgrade_record(values))
    except ValueError as error:
        cause = "it is not JSON" if isinstance(error, json.JSONDecodeError | UnicodeError) else error
        raise GraphSSLError(
            f"{where} is damaged or is not a run record: {cause}. Remove it and repeat that run."
        ) from error


def _checked(values: dict[str, Any]) -> Record:
    """Refuse here what would otherwise fail deep inside the statistics."""
    for spec in fields(Record):
        if spec.name not in values:
            if spec.default is MISSING and spec.default_factory is MISSING:
                raise ValueError(f"'{spec.name}' is missing")
            continue
        value = values[spec.name]
        expected: Any = dict if get_origin(spec.type) is dict else spec.type
        if not isinstance(value, expected) and not (type(value) is int and isinstance(0.0, expected)):
            raise ValueError(f"'{spec.name}' has the wrong type")
    record = Record(**{spec.name: values[spec.name] for spec in fields(Record) if spec.name in values})
    if record.family not in FAMILIES:
        raise ValueError(f"'family' is not one of {', '.join(FAMILIES)}")
    if record.metric not in METRICS:
        raise ValueError(f"'metric' is not one of {', '.join(METRICS)}")
    if record.task not in TARGETS:
        raise ValueError(f"'task' is not one of {', '.join(TARGETS)}")
    if record.control not in (None, "shuffled"):
        raise ValueError("'control' is neither null nor 'shuffled'")
    _check_ranges(record)
    if record.is_tested and not _describes_test_nodes(record):
        raise ValueError("'test_nodes', 'test_correct' and 'test_influence' do not describe the same nodes")
    return record


def _check_ranges(record: Record) -> None:
    if not all(isinstance(worth, float | int) and 0 <= worth <= 1 for worth in record.test_hit_worth.values()):
        raise ValueError("'test_hit_worth' is not between 0 and 1")
    scales = {**SCALES, "score": SCALES[record.metric], "share": SCALES["accuracy"]}
    for name, value in vars(record).items():
        scale = scales.get(name.partition("_")[2])
        if scale and value is not None and not scale.lowest <= value <= scale.highest:
            raise ValueError(f"'{name}' is not between {scale.lowest:g} and {scale.highest:g}")


def _describes_test_nodes(record: Record) -> bool:
    try:
        tested, influences = unpack_bits(record.test_nodes), map(unpack_fractions, record.test_influence.values())
        return 0 < int(np.count_nonzero(tested)) == len(unpack_bits(record.test_correct)) and all(
            len(values) == min(len(tested), NODE_GROUPS) and np.isfinite(values).all() for values in influences
        )
    except (ValueError, TypeError, AttributeError, zlib.error):
        return False
