"""The audit itself: decode each language, and test what came out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spec_kernels._audit.arrays import Floats
from spec_kernels._audit.decoding import Decoded, decode
from spec_kernels._audit.deviation import worst_deviation
from spec_kernels._audit.exact import AmbiguousLaw, joint_law
from spec_kernels._audit.fit import FitTest, count_sequences, shorten_to_suit
from spec_kernels._audit.languages import DEFAULT_LANGUAGES, Language, find_language
from spec_kernels._audit.loading import find_sampler
from spec_kernels._audit.report import AuditReport, Finding
from spec_kernels._support.limits import check_integer
from spec_kernels._types.sampling import Sampling, check_sampling

DEFAULT_SIZE = 100_000
DEFAULT_SIZE_PER_REQUEST = 10_000
MIN_SIZE = 100


def audit(
    sampler: str | Callable[[Any], Any],
    *,
    sampling: Sampling | None = None,
    languages: Sequence[str | Language] = DEFAULT_LANGUAGES,
    size: int | None = None,
    length: int | None = None,
    seed: int = 0,
    false_alarm: float = 1e-4,
    power: float = 0.99,
    per_request: bool = False,
    **options: Any,
) -> AuditReport:
    """Tests whether a sampler's output has exactly the target's joint law, over several steps.

    Args:
        sampler: A rule of `accept`; or a function from an `AuditStep` to the tokens it emits,
            which may be named as "module:function" or "file.py:function".
        sampling: The options that the sampler must honour, each one number.
        languages: `Language`s, or the names of built-in ones.
        size: Sequences per language: by default 100,000, or 10,000 with `per_request`.
        length: Tokens per sequence: by default each language's own, or fewer if `size` is small.
        seed: Decides the requests' seeds and `AuditStep.rng`.
        false_alarm: The chance that a lossless sampler fails, over all the languages.
        power: The chance of failing at which the detectable bias is stated.
        per_request: The function takes an `AuditRequest` and returns a list.
        options: For a rule: `drafts`, `depth`, `branching`, `nodes`, `scheduled`, `lossy` and
            `device`.
    """
    if size is None:
        size = DEFAULT_SIZE_PER_REQUEST if per_request else DEFAULT_SIZE
    size = check_integer("size", size, MIN_SIZE, 2**30)
    seed = check_integer("seed", seed, 0)
    _check_chance("false_alarm", false_alarm)
    _check_chance("power", power)
    sampling = Sampling() if sampling is None else sampling
    _check_shared_by_all(sampling)
    laws, skipped = _exact_laws(languages, sampling, length)
    if length is None:
        laws = {language: shorten_to_suit(law, size) for language, law in laws.items()}
    step = find_sampler(sampler, per_request, options)

    findings = {}
    rng = np.random.default_rng(seed)
    for language, law in laws.items():
        decoded = decode(step, language, sampling, size=size, length=law.ndim, rng=rng)
        findings[language.name] = _examine(decoded, language, law, false_alarm / len(laws), power)
    return AuditReport(findings, skipped, size, seed, false_alarm, power)


def _check_chance(name: str, value: float) -> None:
    # Closer to the ends, the sums in `chi_square` cannot tell the difference.
    if not 1e-12 <= value <= 1 - 1e-6:
        raise ValueError(f"{name} must be from 1e-12 to 0.999999, not {value}")


def _check_shared_by_all(sampling: Sampling) -> None:
    check_sampling(sampling)
    for name, value in sampling.active.items():
        if not isinstance(value, int | float):
            raise ValueError(f"an audit needs one {name}, not one per request")


def _exact_laws(
    languages: Sequence[str | Language], sampling: Sampling, length: int | None
) -> tuple[dict[Language, Floats], tuple[str, ...]]:
    """Returns each language's joint law, and the names of those that have no certain one."""
    if isinstance(languages, str | Language):
        languages = [languages]
    chosen = [find_language(language) for language in languages]
    if not 0 < len(chosen) == len({language.name for language in chosen}):
        raise ValueError("languages must be one or more, with distinct names")

    laws, ambiguous = {}, {}
    for language in chosen:
        tokens = check_integer("length", language.length if length is None else length, 1)
        try:
            laws[language] = joint_law(language, sampling, tokens)
        except AmbiguousLaw as reason:
            ambiguous[language.name] = str(reason)
    if not laws:
        raise ValueError(f"{'; '.join(ambiguous.values())}: change a sampling option slightly")
    return laws, tuple(ambiguous)


def _examine(
    decoded: Decoded, language: Language, law: Floats, false_alarm: float, power: float
) -> Finding:
    size = len(decoded.sequences)
    test = FitTest(law, size)
    counts = count_sequences(decoded.sequences, law)
    first_token = np.bincount(decoded.sequences[:, 0], minlength=language.vocabulary) / size
    return Finding(
        length=law.ndim,
        p_value=test.p_value(counts),
        accepted=decoded.accepted,
        detectable_bias=test.detectable_bias(false_alarm, power),
        first_token=tuple(first_token.tolist()),
        worst=worst_deviation(counts, law),
    )
