"""Builds the `spec` IR of a call from the types of its arguments and its `Form`."""

from spec_kernels._ir.form import Form, Placement, Rule
from spec_kernels._ir.signature import Signature, count_static_dims, is_updated, listed_names
from spec_kernels._ir.steps import FLOAT_RESULTS, build_source

__all__ = [
    "FLOAT_RESULTS",
    "Form",
    "Placement",
    "Rule",
    "Signature",
    "build_source",
    "count_static_dims",
    "is_updated",
    "listed_names",
]
