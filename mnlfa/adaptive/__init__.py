"""Adaptive tests from an item bank, forms for its other items, and DIF in a new population."""

from mnlfa.adaptive.bank_file import read_bank
from mnlfa.adaptive.batch import run_batch
from mnlfa.adaptive.dif import check_dif
from mnlfa.adaptive.example import example_bank, example_data, example_model
from mnlfa.adaptive.forms import make_forms
from mnlfa.adaptive.one_person import AdaptiveTest

__all__ = [
    "AdaptiveTest",
    "check_dif",
    "example_bank",
    "example_data",
    "example_model",
    "make_forms",
    "read_bank",
    "run_batch",
]
