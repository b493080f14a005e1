"""Compares a model's compiled pass with transformers' own layers, when it is first used.

This finds what no look at the modules can, such as a release of transformers that computes a
family differently.
"""

import logging
from typing import Any

import torch

from spec_kernels._jit.cache import WARM_UPS
from spec_kernels._models.fallback import VERDICTS, check_compiled
from spec_kernels._models.manifest import NoPassError
from spec_kernels._models.models import is_mtp, position_limit, vocabulary_size
from spec_kernels._models.program import Program
from spec_kernels._models.weights import find_types

_TOKENS = 8
# The share of the logits' spread by which they may differ. Where activations are rounded, the two
# round at different places, and deep models amplify that.
_EXACT_TOLERANCE, _ROUNDED_TOLERANCE = 1e-3, 0.25


def _measure_error(model: Any) -> float:
    count = int(min(_TOKENS, position_limit(model)))
    numbers = torch.arange(count + 1, 2 * count + 1, device=model.device)
    # Special tokens, which a model may treat apart, lie at the ends of a vocabulary.
    tokens = numbers * vocabulary_size(model) // (4 * count)
    expected = model(tokens[None], use_cache=False, return_dict=True).logits[0].float()
    found = Program(model).read_text(tokens)[0].float()
    errors = (found - expected).square().mean(-1).sqrt() / expected.std(-1)
    # A row in which a rounding chose another expert says nothing. Equal failures agree.
    errors = errors.nan_to_num(torch.inf).where(expected.std(-1) > 0, 0)
    return float(errors.median())


def explain_unverified(model: Any) -> str | None:
    """Like `explain_uncompiled`, once the pass has been compared with the model's layers."""
    try:
        source = check_compiled(model).source
    except NoPassError as refusal:
        return str(refusal)
    verdicts = VERDICTS.setdefault(model, {})
    # transformers has no layers for an MTP head. A warm-up must see the kernels that this needs.
    if is_mtp(model) or (source in verdicts and not WARM_UPS):
        return None
    with torch.no_grad():
        error = _measure_error(model)
    dtype, format = find_types(model)
    is_exact = dtype == "f32" and not format.startswith("int")
    verdicts[source] = None
    if error > (_EXACT_TOLERANCE if is_exact else _ROUNDED_TOLERANCE):
        reason = f"its compiled pass differs from its own layers by {error:.1%} of the logits"
        verdicts[source] = reason
        logging.getLogger("spec_kernels").warning(
            "A %s runs its own forward method, as %s.", type(model).__name__, reason
        )
    return verdicts[source]
