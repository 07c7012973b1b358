"""Reading what earlier releases stored. No other module knows about formats.

A run is translated in memory when it is opened, and the user's files are never rewritten. Where an earlier release did
something in another way, the translation says so in a setting of today's types, such as `CellRules` or `InputRules`.
"""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphssl.runs.config import CONFIG_FILE, read_config
from graphssl.utils.text import name_key, natural_order

FORMAT = 4

Values = dict[str, Any]

_SHARED = "select_by class_weights"
_ADAM = f"{_SHARED} lr weight_decay"
_LINEAR = f"{_ADAM} input_dropout epochs row_norm"
_WALKS = (
    f"{_ADAM} dimensions walks walk_length window negatives positive_share pretrain_steps embedding_lr embedding_decay"
)
_PLANETOID = (
    f"{_WALKS} hidden embedding_scale input_dropout dropout row_norm graph_share context_weight label_steps "
    "joint_steps alternate freeze"
)
# Format 1 hashed these options even at their defaults. They still are, so that its runs keep their identities.
_OPTIONS_OF_FORMAT_1 = {
    model: names.split()
    for model, names in {
        "features": _LINEAR,
        "tsvm": f"{_LINEAR} unlabelled_weight",
        "label_propagation": f"{_SHARED} iterations class_mass",
        "deepwalk": f"{_WALKS} classifier_steps",
        "manireg": f"{_LINEAR} smoothness",
        "semiemb": f"{_LINEAR} hidden dropout smoothness margin",
        "gcn": f"{_LINEAR} hidden dropout one_hot_for_featureless",
        "grand": f"{_LINEAR} hidden dropout order copies consistency warmup temperature node_dropout",
        **dict.fromkeys(("planetoid_g", "planetoid_i", "planetoid_t"), _PLANETOID),
    }.items()
}

_BUILT_IN_DATA_OF_FORMAT_1 = re.compile(r"cora|citeseer|pubmed|nell_0\.0{0,2}1")
_LINEAR_MODELS_OF_FORMAT_1 = ("features", "tsvm", "manireg")
_CLASSES_PER_NODE = {"cora": 7 / 2708, "citeseer": 6 / 3327, "pubmed": 3 / 19717}


def options_to_hash(model: str, options: Values, defaults: Values, usual: Values) -> Values:
    """Those that differ from their defaults, and those that format 1 always hashed. `usual` includes any preset."""
    always = _OPTIONS_OF_FORMAT_1.get(model, ())
    if always:  # Format 1 had no patience, and its runs stand for those with the usual one.
        defaults = defaults | {"patience": usual.get("patience")}
    return {name: value for name, value in options.items() if name in always or (name, value) not in defaults.items()}


def could_be_weights_of(record: Any, shape: tuple[int, ...], options: Values, model: Any) -> bool:
    """Format 1 kept no checksums, so its weights are known by their seed, sizes and settings."""
    stored = {name: list(value) if isinstance(value, tuple) else value for name, value in model.hparams.items()}
    is_same_size = (model.seed, model.shape["nodes"], model.shape["classes"]) == (record.seed, *shape)
    return is_same_size and all(stored[name] == options[name] for name in stored.keys() & options.keys())


def with_setups(records: Sequence[Any]) -> list[Any]:
    """Format 1 named no setup. Such a run has that of any run on the very same encoded data and split."""
    named = {(run.source_fingerprint, run.fingerprint): run for run in records if run.setup}
    twins = [None if run.setup else named.get((run.source_fingerprint, run.fingerprint)) for run in records]
    return [
        replace(run, setup=twin.setup, split_index=twin.split_index) if twin else run
        for run, twin in zip(records, twins, strict=True)
    ]


def upgrade_manifest(values: Values, folder: Path) -> Values:
    """The fields of a `run.json` of any released format, as `Manifest` has them."""
    version, values = values["format"], {name: value for name, value in values.items() if name != "format"}
    if version == 1 and (folder / "result.json").exists():  # It kept no checksums.
        values["checksums"] = {"best.ckpt": None}
    if version < 3:
        values["encoder"] = _encoder_of_format_2(values["encoder"], folder)
    if version < 4:
        values["encoder"] = _encoder_of_format_3(values["encoder"])
    return values


def _encoder_of_format_2(encoder: Values, folder: Path) -> Values:
    """Its run goes on reading files, scaling columns and calling modules as it was trained to."""
    options: Values = {"directed": False, "relation": "none", "edge_features": "none", "time": "none"}
    cells = {"decimal_marks": "per_table", "lowest_code": -9999, "exponent_ids": False, "unwraps_json": False}
    if encoder["kind"] == "table" and "reading" not in encoder:  # Format 1 read cells by simpler rules.
        cells |= {"decimal_marks": "per_column", "lowest_code": 0}
        options["exact"] = True
        config = read_config(folder / CONFIG_FILE) if (folder / CONFIG_FILE).exists() else {}
        if decimal := config.get("data", {}).get("decimal"):
            options["decimal"] = decimal
    only_standardised = {"quantiles": {}, "farthest": 1e38}
    upgraded = encoder | {
        "options": options,
        "reading": encoder.get("reading", {}) | cells,
        "edges": {"directed": False, "relations": [], "pooled": 0, "columns": {}, "recent": []},
        "is_pyg": False,
        "withheld_arguments": ["edge_attr", "adj_t"],
        "scales_for_trees": True,
    }
    if encoder["kind"] != "table":
        return upgraded | only_standardised | {"count_columns": []}
    return upgraded | {
        "continuous": encoder["continuous"] | only_standardised,
        "most_joined": sys.maxsize,
        "tags": {},
        "text": {name: text | {"ngrams": None} for name, text in encoder["text"].items()},
    }


def _encoder_of_format_3(encoder: Values) -> Values:
    """It was one flat dictionary. This also serves an older run that format 3 resumed."""
    edges, layout = encoder["edges"], _layout_of_format_3(encoder)
    if encoder.get("log"):
        layout["rules"] |= {"joins_earlier_rows": False, "compact_dates": False}
    # What the run settled is not asked about when its files are read again.
    answers = {"task": encoder.get("target", {}).get("task", "classification")}
    answers |= {} if encoder.get("log") else {"time": "none"}
    answers |= {} if layout["kinds"] else {"kinds": False}
    layout["options"] = answers | layout.get("options", {})
    columns = {name: [column["middle"], column["unit"]] for name, column in edges["columns"].items()}
    return {
        "roles": _roles_of_format_3(encoder, layout),
        "left_out": encoder.get("left_out", {}),
        "edges": edges | {"columns": columns, "weight_unit": encoder.get("weight_unit")},
        "target": encoder.get("target", {}),
        "layout": layout,
        "rules": _some(encoder, "is_pyg", "most_joined", "scales_for_trees", "withheld_arguments"),
        "snapshots": encoder.get("log"),
    }


def _layout_of_format_3(encoder: Values) -> Values:
    reading = encoder.get("reading", {})
    kinds = reading.get("kinds", {})
    tables = {kind: table for kind, table in kinds.items() if table} or {"": reading}
    table_fields = "id", "columns", "dates", "minutes", "signed", "lists", "ticked"
    return {
        "tables": {kind: _some(table, *table_fields) for kind, table in tables.items()},
        "kinds": list(kinds),
        "rules": _some(reading, "decimal_marks", "lowest_code", "exponent_ids", "unwraps_json"),
        **_some(reading, "ends", "settled"),
        **_some(encoder, "options"),
    }


def _roles_of_format_3(encoder: Values, layout: Values) -> list[Values]:
    scaling_fields = "mean", "scale", "quantiles", "farthest"
    if encoder["kind"] == "none":
        return []
    if encoder["kind"] != "table":
        scaling = _some(encoder, *scaling_fields) if encoder["kind"] == "continuous" else None
        counts = encoder.get("count_columns", [])
        return [{"role": "matrix", "width": encoder["width"], "scaling": scaling, "count_columns": counts}]

    roles: list[Values] = []
    if names := encoder["continuous"]["names"]:
        scaling = _some(encoder["continuous"], *scaling_fields)
        roles.append({"role": "numbers", "names": names, "scaling": scaling, "lists": _lists_among(names, layout)})
    if embedded := encoder.get("embedded"):
        for name, mean in embedded["means"].items():
            scale = embedded["scales"][name]
            roles.append({"role": "embedded", "name": name, "model": embedded["model"], "mean": mean, "scale": scale})
    if names := encoder["counts"]:
        roles.append({"role": "counts", "names": names, "lists": _lists_among(names, layout)})
    for name in natural_order(encoder["categories"]):
        roles.append({"role": "categories", "name": name, "categories": encoder["categories"][name]})
    for name in natural_order(encoder["tags"]):
        roles.append({"role": "tags", "name": name, **encoder["tags"][name]})
    for name in natural_order(encoder["text"]):
        text = encoder["text"][name]
        roles.append({"role": "text", "name": name, "words": _some(text, "terms", "idf"), "ngrams": text["ngrams"]})
    return roles


def _lists_among(names: list[str], layout: Values) -> dict[str, str]:
    """Format 3 knew an element of a list only by its name, such as `vector_2`."""
    lists = {
        name_key(f"{kind}.{name}" if kind else name)
        for kind, table in layout["tables"].items()
        for name in table.get("lists", ())
    }
    stems = {name: re.sub(r"_\d+$", "", name) for name in names}
    return {name: stem for name, stem in stems.items() if name_key(stem) in lists}


def _some(values: Values, *names: str) -> Values:
    return {name: values[name] for name in names if name in values}


def upgrade_record(values: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `result.json` of any released format, as the present one has them."""
    values = _record_of_format_1(values) if values.get("format") == 1 else values
    return values | {"format": FORMAT} if values.get("format") in (2, 3) else values


def _record_of_format_1(values: Values) -> Values:
    is_given = values.get("split") == "public" and not _BUILT_IN_DATA_OF_FORMAT_1.fullmatch(str(values.get("data")))
    return {
        **values,
        **({"split": "given"} if is_given else {}),
        "format": 2,
        "metric": "accuracy",
        "val_score": values.get("val_accuracy"),
        "test_score": values.get("test_accuracy"),
        "linear": values.get("model") in _LINEAR_MODELS_OF_FORMAT_1,
        "majority_roc_auc": None if values.get("test_roc_auc") is None else 0.5,
        "train_share": _train_share_of_format_1(str(values.get("data")), values.get("labels_per_class") or 20),
    }


def _train_share_of_format_1(data: str, labels_per_class: Any) -> float | None:
    """It was not stored, but it follows from the protocol of the citation graphs."""
    is_known = data in _CLASSES_PER_NODE and isinstance(labels_per_class, int)
    return round(labels_per_class * _CLASSES_PER_NODE[data], 6) if is_known else None
