"""The contract that every model must keep for its results to mean anything. Call `check_model` in your own tests."""

from graphssl.testing.contract import check_model
from graphssl.testing.toy import toy_source

__all__ = ["check_model", "toy_source"]
