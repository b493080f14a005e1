"""Rewrites a regular expression on a string into one on its spelling in JSON.

xgrammar applies a pattern to the text between the quotes, where `.` could be a quote.
"""

import importlib
import json
import math
import re
import sys
from collections.abc import Iterable
from typing import Any, TypeAlias

from spec_kernels._generation.schema.keywords import UnsupportedError

_parser = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")

Ranges: TypeAlias = list[tuple[int, int]]
"""Of characters, with both ends."""

_LAST, _NOT_ASCII = sys.maxunicode, [(0x80, sys.maxunicode)]
_ESCAPED = [(0, 0x1F), (ord('"'), ord('"')), (ord("\\"), ord("\\"))]
_LINE_ENDS = [(10, 10), (13, 13), (0x2028, 0x2029)]
_DIGITS = [(0x30, 0x39)]
_WORD = [*_DIGITS, (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A)]
_SPACES = [(9, 13), (32, 32)]
_WIDE_SPACES = [(0x1C, 0x1F), (0x2000, 0x200A), (0x2028, 0x2029)]
_WIDE_SPACES += [(own, own) for own in (0x85, 0xA0, 0x1680, 0x202F, 0x205F, 0x3000, 0xFEFF)]
# Dialects differ, so each has what all of them match, and what any of them does.
_CATEGORIES = {
    "DIGIT": (_DIGITS, _DIGITS),
    "WORD": (_WORD, _WORD + _NOT_ASCII),
    "SPACE": (_SPACES, _SPACES + _WIDE_SPACES),
}
# xgrammar's automaton for ASCII patterns takes `(a[0-9]+)?` to match "1". Any other pattern becomes
# rules of the grammar, which are right.
_NOTHING = "é{0}"
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT")


def _refuse(regex: str) -> UnsupportedError:
    return UnsupportedError("pattern", repr(regex))


def _parse(regex: str) -> Any:
    try:
        parsed = _parser.parse(_translate(regex))
    except (re.error, OverflowError):
        raise _refuse(regex) from None
    if parsed.state.flags & ~re.UNICODE:
        raise _refuse(regex)
    return parsed


def _translate(regex: str) -> str:
    """Spells JavaScript's named groups as Python does."""
    return re.sub(r"(?<!\\)\(\?<(?=\w+>)", "(?P<", regex)


def matches(regex: str, text: str) -> bool:
    try:
        return re.search(_translate(regex), text) is not None
    except re.error:
        raise _refuse(regex) from None


def may_overlap(first: str, second: str) -> bool:
    """False if both begin with an anchor, and then with text that differs."""
    starts = []
    for parsed in _parse(first), _parse(second):
        if not len(parsed) or str(parsed[0][1]) != "AT_BEGINNING":
            return True
        starts.append(parsed[1:])
    for ours, theirs in zip(*starts, strict=False):
        if not str(ours[0]) == str(theirs[0]) == "LITERAL":
            break
        if ours != theirs:
            return False
    return True


def rewrite_pattern(regex: str, least: int = 0, most: float = math.inf) -> str:
    """The result is for whole strings, of `least` to `most` characters."""
    parsed = _parse(regex)
    if not _fit_length(parsed, least, most):
        keyword = "minLength" if most == math.inf else "maxLength"
        raise UnsupportedError(keyword, f"beside the pattern {regex!r}")
    try:
        return f"^({_write(parsed, at_start=True, at_end=True)}){_NOTHING}$"
    except NotImplementedError:
        raise _refuse(regex) from None


def _measure(parsed: Any, items: Iterable[Any]) -> tuple[int, float]:
    shortest, longest = _parser.SubPattern(parsed.state, list(items)).getwidth()
    return shortest, math.inf if longest >= _parser.MAXREPEAT - 1 else longest


def _fit_length(parsed: Any, least: int, most: float) -> bool:
    """Bounds one repeated character so that the whole has such a length, if it has not already."""
    shortest, longest = _measure(parsed, parsed)
    if least <= shortest and longest <= most:
        return True
    for index, (op, argument) in reversed(list(enumerate(parsed))):
        if str(op) in _REPEATS and argument[2].getwidth() == (1, 1):
            shortest, longest = _measure(parsed, [*parsed[:index], *parsed[index + 1 :]])
            room = most if most == math.inf else most - longest
            low, high = max(argument[0], least - shortest), min(argument[1], room)
            if low <= high:
                parsed[index] = (op, (low, high, argument[2]))
                return True
    return False


def _write(items: Any, at_start: bool, at_end: bool) -> str:
    last = len(items) - 1
    return "".join(
        _write_item(str(op), argument, at_start and index == 0, at_end and index == last)
        for index, (op, argument) in enumerate(items)
    )


def _write_item(op: str, argument: Any, at_start: bool, at_end: bool) -> str:
    if op == "AT" and {"AT_BEGINNING": at_start, "AT_END": at_end}.get(str(argument)):
        return ""
    if op == "SUBPATTERN" and not any(argument[1:3]):
        return _write(argument[3], at_start, at_end)
    if op == "BRANCH":
        options = [_write(option, at_start, at_end) for option in argument[1]]
        return f"({'|'.join(filter(None, options))}){'?' * ('' in options)}" * any(options)
    if op in _REPEATS:
        low, high, body = argument
        is_once = high == 1
        written = _write(body, at_start and is_once, at_end and is_once)
        if not written or not high:
            return ""
        is_class = len(body) == 1 and written[0] == "[" and str(body[0][0]) != "SUBPATTERN"
        is_class &= str(body[0][0]) not in _REPEATS
        count = f"{{{low},{'' if high == _parser.MAXREPEAT else high}}}"
        count = {"{0,}": "*", "{1,}": "+", "{0,1}": "?"}.get(count, count)
        return (written if is_class else f"({written})") + count
    return _write_characters(_read_characters(op, argument))


def _invert(ranges: Ranges) -> Ranges:
    gaps, start = [], 0
    for low, high in [*sorted(ranges), (_LAST + 1, _LAST + 1)]:
        if low > start:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return gaps


def _read_characters(op: str, argument: Any, is_negated: bool = False) -> Ranges:
    if op in ("LITERAL", "RANGE"):
        return [argument if op == "RANGE" else (argument, argument)]
    if op in ("NOT_LITERAL", "ANY"):
        return _invert(_LINE_ENDS if op == "ANY" else [(argument, argument)])
    if op == "CATEGORY":
        is_inverse = "_NOT_" in str(argument)
        ranges = _CATEGORIES[str(argument).split("_")[-1]][is_inverse != is_negated]
        return _invert(ranges) if is_inverse else ranges
    if op != "IN":
        raise NotImplementedError
    is_negated = str(argument[0][0]) == "NEGATE"
    members = argument[is_negated:]
    ranges = [r for kind, own in members for r in _read_characters(str(kind), own, is_negated)]
    return _invert(ranges) if is_negated else ranges


def _write_characters(ranges: Ranges) -> str:
    if not ranges or any(0xD800 <= end <= 0xDFFF for pair in ranges for end in pair):
        raise NotImplementedError
    plain = _invert(_invert(ranges) + _ESCAPED)
    if not plain:
        spellings = (json.dumps(chr(c))[1:-1] for low, high in ranges for c in range(low, high + 1))
        return f"({'|'.join(''.join(_spell(ord(c)) for c in own) for own in spellings)})"
    if len(plain) == 1 and plain[0][0] == plain[0][1]:
        return _spell(plain[0][0])
    is_negated = plain[-1][1] == _LAST
    listed = "".join(
        _spell(low) if low == high else f"{_spell(low)}-{_spell(high)}"
        for low, high in (_invert(plain) if is_negated else plain)
    )
    return f"[{'^' * is_negated}{listed}]"


def _spell(code: int) -> str:
    character = chr(code)
    if character in "^$.*+?\\()[]{}|-":
        return f"\\{character}"
    return character if code >= 0x20 and code != 0x7F else f"\\u{code:04x}"
