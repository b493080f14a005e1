"""Builds the `spec` IR of a call from the types of its arguments and its `Form`.

By default that is one op, whose operands are the arguments of its ports' names. The module of an
op that needs more registers a function with `writes`.
"""

from spec_kernels._ir.builder import EntryPoint, Values, build_source, writes
from spec_kernels._ir.form import Form, Placement, Rule
from spec_kernels._ir.ports import (
    FLOAT_RESULTS,
    count_static_dims,
    is_updated,
    list_cases,
    listed_names,
)
from spec_kernels._ir.processors import process_drafters_logits, process_laws
from spec_kernels._ir.signature import Signature, name_dtype
from spec_kernels._ir.types import Type, array_type

__all__ = [
    "FLOAT_RESULTS",
    "EntryPoint",
    "Form",
    "Placement",
    "Rule",
    "Signature",
    "Type",
    "Values",
    "array_type",
    "build_source",
    "count_static_dims",
    "is_updated",
    "list_cases",
    "listed_names",
    "name_dtype",
    "process_drafters_logits",
    "process_laws",
    "writes",
]
