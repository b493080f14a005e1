"""Keeps a model's prefixes and learnt costs from one call of `generate` to the next.

A call takes them away while it runs, so one that runs beside it starts afresh.
"""

import weakref
from typing import Any, NamedTuple

import torch

from spec_kernels import _native
from spec_kernels._engine.ensemble import Ensemble
from spec_kernels._engine.fingerprint import Fingerprint


class _Kept(NamedTuple):
    fingerprints: list[Fingerprint]
    has_hidden: bool
    cache: _native.Cache | None = None

    def serves(self, other: "_Kept") -> bool:
        pairs = zip(self.fingerprints, other.fingerprints, strict=True)
        return self.has_hidden == other.has_hidden and all(a.matches(b) for a, b in pairs)


_caches: weakref.WeakKeyDictionary[Any, _Kept] = weakref.WeakKeyDictionary()
_costs: weakref.WeakKeyDictionary[Any, dict[object, _native.Costs]] = weakref.WeakKeyDictionary()


def _list_wanted(ensemble: Ensemble) -> list[tuple[Any, _Kept] | None]:
    """Returns the model and the description of the target's cache, and of the draft model's."""
    target, draft = ensemble.target, ensemble.draft
    wanted: list[tuple[Any, _Kept] | None] = [None, None]
    own = [Fingerprint(target.program)] if target.program else []
    if own:
        wanted[0] = target.model, _Kept(own, ensemble.drafter in ("head", "host"))
    if draft and draft.program and not (own and ensemble.drafter == "copy"):
        # A head reads the target's states.
        prints = [Fingerprint(draft.program), *own * (ensemble.drafter == "head")]
        wanted[1] = draft.model, _Kept(prints, False)
    return wanted


class Legacy:
    def __init__(self, ensemble: Ensemble, drafter: object) -> None:
        target, draft = ensemble.target, ensemble.draft
        self._ensemble, self._model = ensemble, target.model
        self._wanted = _list_wanted(ensemble)
        work = [(member.cost, not member.program) for member in (target, draft) if member]
        shape = tuple(ensemble.shape.parents)
        self._setting = *work, type(drafter), shape, torch.get_num_threads()

    def take(self) -> dict[str, Any]:
        """Returns arguments of `_native.Engine`."""
        taken: dict[str, Any] = {"costs": _costs.get(self._model, {}).pop(self._setting, None)}
        for name, wanted in zip(("target_cache", "draft_cache"), self._wanted, strict=True):
            if wanted and (kept := _caches.pop(wanted[0], None)) and kept.serves(wanted[1]):
                taken[name] = kept.cache
        return taken

    def keep(self, engine: _native.Engine) -> None:
        *caches, costs = engine.retire()
        if costs:
            _costs.setdefault(self._model, {})[self._setting] = costs
        # The target's stays, if a model drafts for itself.
        trios = zip(self._wanted, _list_wanted(self._ensemble), caches, strict=True)
        for wanted, now, cache in reversed(list(trios)):
            # A weight that has changed during the call may change back.
            if wanted and now and cache and wanted[1].serves(now[1]):
                _caches[wanted[0]] = wanted[1]._replace(cache=cache)
