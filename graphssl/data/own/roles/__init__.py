"""The part that each column plays: id, label, split, feature, or an edge's end or property."""
