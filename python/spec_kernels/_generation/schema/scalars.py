"""Rewrites the keywords of numbers and strings."""

import math
import re
from fractions import Fraction

from spec_kernels._generation.schema.keywords import (
    Parts,
    Schema,
    UnsupportedError,
    collect,
    find_sizes,
    write_sizes,
)
from spec_kernels._generation.schema.patterns import rewrite_pattern

_LARGEST_INTEGER = 2**63 - 1
_MAX_MULTIPLES, _MAX_STEP = 10_001, 1024
_DECIMALS = 6
"""Those that xgrammar writes within bounds."""

_LEAP_YEAR = r"\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00"
_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_DATE = rf"((\d\d\d[1-9]|\d\d[1-9]0|\d[1-9]00|[1-9]000)-({_DAY})|({_LEAP_YEAR})-02-29)"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d"
_TIME = rf"{_CLOCK}:[0-5]\d(\.\d{{1,9}})?(Z|[+-]{_CLOCK})"
_BYTE = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_UUID = "x{8}-x{4}-vx{3}-wx{3}-x{12}".replace("x", "[0-9a-fA-F]")
# xgrammar's own would admit the 31st of February, and an address with leading zeros.
_FORMAT_PATTERNS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "ipv4": rf"({_BYTE}\.){{3}}{_BYTE}",
    "uuid": _UUID.replace("v", "[0-9a-fA-F]").replace("w", "[0-9a-fA-F]"),
    **{f"uuid{n}": _UUID.replace("v", str(n)).replace("w", "[89abAB]") for n in range(1, 9)},
}
_XGRAMMARS = "duration email hostname ipv6 uri uri-reference uri-template"
_XGRAMMARS += " json-pointer relative-json-pointer"
_XGRAMMAR_FORMATS = {name: name for name in _XGRAMMARS.split()} | {
    "idn-email": "email",
    "idn-hostname": "hostname",
    "iri": "uri",
    "iri-reference": "uri-reference",
}
_NEVER_EMPTY = ("duration", "email", "hostname", "ipv6", "uri")
_URL = r"https?://[a-z0-9][a-z0-9.-]{1,62}/[\w.~/?=&+:@,;-]*"
"""For a URI of bounded length, as pydantic's `HttpUrl` is."""


def has_format(text: str, format: str) -> bool:
    if format == "regex" or format in _XGRAMMAR_FORMATS:
        raise UnsupportedError("format", f"{format!r} on a string that the schema spells out")
    pattern = _FORMAT_PATTERNS.get(format)
    return not pattern or re.fullmatch(pattern, text, re.ASCII | re.IGNORECASE) is not None


def rewrite_string(parts: Parts) -> Schema:
    least, most = find_sizes(parts, "Length")
    if least > most:
        return False
    # By the standard, a format that it does not define is an annotation.
    formats = {*collect(parts, "format")}
    if "regex" in formats:
        raise UnsupportedError("format", "'regex'")
    native = {_XGRAMMAR_FORMATS[name] for name in formats & _XGRAMMAR_FORMATS.keys()}
    patterns = {_FORMAT_PATTERNS[name] for name in formats & _FORMAT_PATTERNS.keys()}
    patterns.update(collect(parts, "pattern"))
    if len(native) + len(patterns) > 1:
        raise UnsupportedError("pattern", "or 'format' beside another of the two")

    if native:
        (format,) = native
        if least <= (format in _NEVER_EMPTY) and most == math.inf:
            return {"type": "string", "format": format}
        if format != "uri":
            raise UnsupportedError(
                "minLength" if most == math.inf else "maxLength", "beside 'format'"
            )
        patterns = {_URL}
    if patterns:
        return {"type": "string", "pattern": rewrite_pattern(patterns.pop(), least, most)}
    return {"type": "string", **write_sizes("Length", least, most)}


def rewrite_number(parts: Parts, is_integer: bool) -> Schema:
    steps = [Fraction(str(step)) for step in collect(parts, "multipleOf")]
    steps += [Fraction(1)] * is_integer
    if not steps:
        return _rewrite_range(parts)
    numerator = math.lcm(*(own.numerator for own in steps))
    step = Fraction(numerator, math.gcd(*(own.denominator for own in steps)))
    first, last = _count_steps(parts, step)
    if first is not None and last is not None and first > last:
        return False
    if step == 1:
        bounds = _clamp({"minimum": first, "maximum": last})
        return {"type": "integer", **bounds}
    # A float holds a multiple of 0.25 exactly, but one of 0.01 fails most validators.
    if first is not None and last is not None and step == float(step):
        if last - first < _MAX_MULTIPLES:
            multiples = (count * step for count in range(first, last + 1))
            return {"enum": [float(own) if own % 1 else int(own) for own in multiples]}
    elif first is None and last is None and step.denominator == 1 and step <= _MAX_STEP:
        return {"type": "integer", "multipleOf": int(step)}
    raise UnsupportedError("multipleOf", "for such a step and range")


def _count_steps(parts: Parts, step: Fraction) -> tuple[int | None, int | None]:
    """Returns the first and the last multiple within the bounds, in steps."""

    def divide(keyword: str) -> list[Fraction]:
        return [Fraction(str(bound)) / step for bound in collect(parts, keyword)]

    first = [*map(math.ceil, divide("minimum"))]
    first += [math.floor(bound) + 1 for bound in divide("exclusiveMinimum")]
    last = [*map(math.floor, divide("maximum"))]
    last += [math.ceil(bound) - 1 for bound in divide("exclusiveMaximum")]
    return max(first, default=None), min(last, default=None)


def _clamp(bounds: dict[str, int | None]) -> dict[str, int]:
    """xgrammar's integers have 64 bits."""
    clamped = {}
    for keyword, sign in ("minimum", -1), ("maximum", 1):
        if (bound := bounds[keyword]) is not None:
            if sign * bound < -_LARGEST_INTEGER:
                raise UnsupportedError(keyword, "beyond 64 bits")
            clamped[keyword] = sign * min(sign * bound, _LARGEST_INTEGER)
    return clamped


def _rewrite_range(parts: Parts) -> Schema:
    lows, highs = (
        [(sign * bound, False) for bound in collect(parts, inclusive)]
        + [(sign * bound, True) for bound in collect(parts, exclusive)]
        for sign, inclusive, exclusive in (
            (1, "minimum", "exclusiveMinimum"),
            (-1, "maximum", "exclusiveMaximum"),
        )
    )
    result: Schema = {"type": "number"}
    low, is_low_open = max(lows, default=(-math.inf, False))
    below, is_high_open = max(highs, default=(-math.inf, False))
    if low > -below or (low == -below and (is_low_open or is_high_open)):
        return False
    first, last = _count_steps(parts, Fraction(1, 10**_DECIMALS))
    if first is not None and last is not None and first > last:
        raise UnsupportedError("minimum", f"and 'maximum' within {10**-_DECIMALS:g} of each other")
    if lows:
        result["exclusiveMinimum" if is_low_open else "minimum"] = low
    if highs:
        result["exclusiveMaximum" if is_high_open else "maximum"] = -below
    return result
