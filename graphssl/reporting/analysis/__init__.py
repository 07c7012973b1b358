"""From records to findings: pooled cells, their comparisons and the verdict."""
