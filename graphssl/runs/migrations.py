"""Reading what earlier releases stored. A migration works in memory, and never rewrites the user's files."""

import re
from typing import Any

FORMAT = 2

_BUILT_IN_DATA_OF_FORMAT_1 = re.compile(r"cora|citeseer|pubmed|nell_0\.0{0,2}1")
_LINEAR_MODELS_OF_FORMAT_1 = ("features", "tsvm", "manireg")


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
    }
