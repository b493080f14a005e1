"""What a call of `accept` says about its drafts, in the terms of the records."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from spec_kernels._arguments.rules import DRAFT_MAY_SEE
from spec_kernels._arrays import Array, HostArray, Operand, shape_of
from spec_kernels._origins import laws
from spec_kernels._origins.laws import Law, read_on_host
from spec_kernels._types.sampling import Sampling


@functools.cache
def _list_unseen(draft_saw: tuple[str, ...], with_mask: bool) -> set[str]:
    unseen = set(DRAFT_MAY_SEE).difference(draft_saw)
    unseen |= set() if with_mask else {"allowed"}
    return unseen | {"prompt_lens"} if "history" in unseen else unseen


@dataclass(eq=False)
class Account:
    """A call whose rule reads the draft's law, and whose kernel has checked the shapes."""

    inputs: dict[str, Any]
    sampling: Sampling
    vocab_size: int | None
    target_columns: int
    draft_columns: int
    num_drafts: int
    tree: tuple[int, ...] | None
    draft_saw: tuple[str, ...]
    is_distinct: bool
    """Whether siblings are said to be drawn without replacement."""
    states_method: bool
    status: Array

    @property
    def has_logits(self) -> bool:
        """`draft_probs` are taken as they are, so no option has to match."""
        return "draft_logits" in self.inputs

    @property
    def may_branch(self) -> bool:
        return self.tree is not None or "parents" in self.inputs

    def find_limit(self) -> int | None:
        return self.vocab_size or (self.target_columns if "d2t" in self.inputs else None)

    def describe_root(self, with_mask: bool) -> Law:
        """Returns the law of a first child of the root."""
        if not self.has_logits:
            return {}
        unseen = _list_unseen(self.draft_saw, with_mask)
        columns, limit = self.draft_columns, self.find_limit()
        return laws.describe_draw(self.sampling, self.inputs, columns, limit, unseen)


class Drafts:
    """The drafts of an account on the host, as [B, N] whether or not its rows are packed."""

    def __init__(self, account: Account, tokens: HostArray) -> None:
        self._account = account
        self._starts: HostArray | None = None
        if "row_offsets" in account.inputs:
            offsets = self._read("row_offsets")
            self._starts = offsets[:-1, None]
            rows = self._starts + np.arange(1, account.num_drafts + 1)
            tokens = np.where(rows < offsets[1:, None], tokens.take(rows, mode="clip"), -1)
        self.tokens = tokens.astype(np.int32, copy=False)

    @staticmethod
    def _view(array: object) -> HostArray:
        """The kernel has checked that the arrays are on the device of the drafts."""
        view = read_on_host(array)
        assert view is not None
        return view

    def _read(self, name: str) -> HostArray:
        return self._view(self._account.inputs[name])

    @functools.cached_property
    def parents(self) -> HostArray:
        """The row of each draft's parent. A malformed tree has failed, and is made safe."""
        account, own = self._account, np.arange(self._account.num_drafts)
        if "parents" not in account.inputs:
            shared = own if account.tree is None else np.array(account.tree[: len(own)])
            return shared[None].repeat(len(self.tokens), 0)
        parents = self._read("parents")
        if self._starts is not None and parents.ndim == 1:
            parents = parents.take(self._starts + own + 1, mode="clip")
        return parents.clip(0, own)

    def read_at_rows(self, array: HostArray, rows: HostArray) -> tuple[HostArray, ...]:
        """Returns the index of each request's `rows` [B, N] in an input that may be packed."""
        if self._starts is None:
            return np.arange(len(rows))[:, None], rows
        return ((self._starts + rows).clip(0, len(array) - 1),)

    def find_row(self, array: Operand, request: int, column: int) -> tuple[int, ...]:
        """Returns the index of a draft's law in an input that may be packed."""
        row = int(self.parents[request, column]) if self._account.may_branch else column
        if self._starts is None:
            return request, row
        return (min(max(int(self._starts[request, 0]) + row, 0), shape_of(array)[0] - 1),)

    @functools.cached_property
    def is_judged(self) -> HostArray:
        """Which drafts the rule tests against the draft's law."""
        account, is_judged = self._account, self.tokens >= 0
        if type(temperature := account.sampling.temperature) is not float:
            is_judged &= (self._read("temperature") != 0)[..., None]
        elif temperature == 0:
            is_judged[...] = False
        # On small arrays, counting takes a fifth of the time of `any` and `all`.
        if np.count_nonzero(status := self._view(account.status)):
            is_judged &= (status == 0)[:, None]
        if np.count_nonzero(is_judged) == is_judged.size:
            return is_judged
        if account.may_branch:
            return np.logical_not(self._sum_along_paths(~is_judged)[:, 1:])
        return np.logical_and.accumulate(is_judged, 1)

    def _sum_along_paths(self, own: HostArray) -> HostArray:
        """Returns [B, N+1]: each row's sum of `own` [B, N] from the root's child down to itself."""
        sums = np.zeros((len(own), own.shape[1] + 1), np.uint32)
        above = np.zeros_like(sums)
        sums[:, 1:], above[:, 1:] = own, self.parents
        requests = np.arange(len(own))[:, None]
        # Each round doubles the length of the paths that have been summed.
        while above.any():
            sums, above = sums + sums[requests, above], above[requests, above]
        return sums

    def list_laws(self) -> list[Law]:
        """Returns the law that each column is said to be drawn from."""
        account, varying = self._account, {}
        root = account.describe_root(with_mask=False)
        if "history" in root:
            varying["history"] = self._hash_histories(np.frombuffer(root["history"], np.uint32))
        if "allowed" in account.draft_saw:
            ids = laws.count_ids(account.inputs, account.draft_columns, account.find_limit())
            masks = laws.hash_masks(self._read("allowed"), ids)
            varying["allowed"] = masks[self.read_at_rows(masks, self.parents)]
        if account.is_distinct and account.may_branch:
            varying["rank"] = self._rank_siblings()
        if not varying:
            return [root] * account.num_drafts
        laws_by_column = [root.copy() for _ in range(account.num_drafts)]
        for name, words in varying.items():
            for law, column in zip(laws_by_column, words.T, strict=True):
                law[name] = column.tobytes()
        return laws_by_column

    def _hash_histories(self, at_root: HostArray) -> HostArray:
        own = laws.hash_tokens(self.tokens)
        if self._account.may_branch:
            above = np.take_along_axis(self._sum_along_paths(own), self.parents, 1)
        else:
            above = own.cumsum(1, np.uint32) - own
        hashes: HostArray = at_root[:, None] + above
        return hashes

    def _rank_siblings(self) -> HostArray:
        """Counts the children that each draft's parent has had before it."""
        requests = np.arange(len(self.tokens))[:, None]
        order = self.parents.argsort(1, kind="stable")
        parents, is_token = self.parents[requests, order], self.tokens[requests, order] >= 0
        before = is_token.cumsum(1, np.uint32) - is_token
        is_first = np.ones_like(is_token)
        is_first[:, 1:] = parents[:, 1:] != parents[:, :-1]
        ranks: HostArray = np.empty_like(before)
        ranks[requests, order] = before - np.maximum.accumulate(before * is_first, 1)
        return ranks
