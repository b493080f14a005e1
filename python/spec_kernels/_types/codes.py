# Generated from Status.td. Refresh it with: ninja spec-tables
"""The codes that kernels give each request."""

from enum import IntEnum


class Status(IntEnum):
    """Why a request failed: the values of any `status`. They never change."""

    OK = 0
    BAD_LOGITS = 1
    """A row of logits that the request needed holds a NaN or +inf."""
    NO_ALLOWED_TOKEN = 2
    """Every logit of such a row is -inf."""
    BAD_DRAFT_LAW = 3
    """A row of draft logits or probabilities is no distribution."""
    TOKEN_OUT_OF_RANGE = 4
    """A draft, stop or history token is neither -1 nor an id of the vocabulary."""
    INVALID_PARAMETER = 5
    """A sampling parameter, length, slot or uniform is outside its range."""
    BAD_ROW_OFFSETS = 6
    """The row offsets decrease, leave the tensor, or span over N+1 rows."""
    BAD_TREE = 7
    """A node's parent is not an earlier row, or not the one in its record."""
    BAD_VOCABULARY_MAP = 8
    """A draft vocabulary's map leaves the target's, or names an id twice."""
    BAD_PAGE = 9
    """A page id or a state id that the request needs is out of range."""
    BAD_LENGTH = 10
    """A length is negative, or more than its pages, history or records hold."""
    BAD_PATH = 11
    """A path's rows do not increase, follow the records, or fit its count."""


class Finish(IntEnum):
    """Why a request is complete: the values of `finished`."""

    NONE = 0
    STOP = 1
    """Its last token is a stop token."""
    LENGTH = 2
    """It has as many tokens as it may have."""
