"""A column of text, as a pretrained model's embedding. Its words stay too, since the two together predict best."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from graphssl.data.encoding.columns import Block, Columns
from graphssl.data.encoding.role import Description, Role, strings_in
from graphssl.data.encoding.scaling import Scaling
from graphssl.data.encoding.text_model import TextModel
from graphssl.data.node_table import Attributes


@dataclass(frozen=True)
class EmbeddedText(Role):
    """The whole vector has one `scale`. Standardising each of its hundreds of numbers would drown the other columns."""

    name: str
    model: TextModel
    mean: list[float]
    scale: float

    key = "embedded"
    position = 1

    @classmethod
    def of_column(cls, attributes: Attributes, name: str, rows: np.ndarray, model: TextModel) -> Self:
        vectors = model.embed(strings_in(attributes, name).str.strip().tolist())[rows].astype(float)
        spread = float(np.sqrt(np.nanvar(vectors, axis=0).sum()))
        return cls(name, model, np.nanmean(vectors, axis=0).round(6).tolist(), round(spread, 6) or 1.0)

    def transform(self, attributes: Attributes) -> Columns:
        texts, width = strings_in(attributes, self.name).str.strip(), len(self.mean)
        vectors = self.model.embed(texts.tolist()) if (texts != "").any() else np.full((len(texts), width), np.nan)
        block = Block(f"{self.name} embedding", vectors, origin=self.name)
        return Columns(block, Scaling(self.mean, [self.scale] * width))

    def describe(self) -> Description:
        return {f"Text, also embedded by {self.model.name}": [f"{self.name} ({len(self.mean):,} numbers)"]}

    @property
    def string_columns(self) -> list[str]:
        return [self.name]
