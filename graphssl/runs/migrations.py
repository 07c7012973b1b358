"""Reading what earlier releases stored. A migration works in memory, and never rewrites the user's files."""

import re
from typing import Any

FORMAT = 2

_BUILT_IN_DATA_OF_FORMAT_1 = re.compile(r"cora|citeseer|pubmed|nell_0\.0{0,2}1")
_LINEAR_MODELS_OF_FORMAT_1 = ("features", "tsvm", "manireg")
_CLASSES_PER_NODE = {"cora": 7 / 2708, "citeseer": 6 / 3327, "pubmed": 3 / 19717}


def upgrade_record(values: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `result.json` of any released format, as the present one has them."""
    if values.get("format") != 1:
        return values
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
