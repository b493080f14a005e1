"""Serves a transformers model."""

import copy
import dataclasses
import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch

from spec_kernels import _models, _native
from spec_kernels._engine.ensemble import Ensemble
from spec_kernels._engine.fingerprint import Fingerprint
from spec_kernels._engine.host import Host, Pieces
from spec_kernels._engine.member import Member
from spec_kernels._engine.stock import StockModel
from spec_kernels._generation.callers import check_usual_generate
from spec_kernels._generation.config import read_config
from spec_kernels._generation.drafts import is_model, read_draft, resolve_draft
from spec_kernels._generation.processors import fuse
from spec_kernels._generation.tokenizers import find_tokenizer
from spec_kernels._generation.user_drafter import UserDrafts
from spec_kernels._models.models import rescaling_length
from spec_kernels._models.program import Program
from spec_kernels._serving.backend import Defaults
from spec_kernels._serving.ticket import Ticket


def read_defaults(model: Any) -> Defaults:
    config = read_config(model, None, {}, has_sampling=False)
    # A greedy model's filters apply once a request sets a temperature, as in transformers.
    is_greedy, config.do_sample = not config.do_sample, config.temperature != 0
    config.max_length, nothing = 2, torch.zeros(1, 1, dtype=torch.long, device=model.device)
    processors = model._get_logits_processor(config, 1, nothing, device=model.device)
    sampling, others = fuse(processors, bool(config.do_sample))
    if others or config.stop_strings or config.max_time:
        name = type(others[0]).__name__ if others else "stop_strings or max_time"
        raise ValueError(
            f"the model's generation_config asks for {name}, which only sk.generate applies; "
            "use that, or clear the option"
        )
    sampling = dataclasses.replace(sampling, temperature=0) if is_greedy else sampling
    ends = torch.as_tensor([] if config.eos_token_id is None else config.eos_token_id)
    vocabulary = _models.vocabulary_size(model)
    return Defaults(sampling, [end for end in ends.ravel().tolist() if 0 <= end < vocabulary])


class _OneByOne:
    """Runs a model's own forward method for each request apart, so that none affects another."""

    def __init__(self, tickets: dict[int, Ticket], find: Callable[[Ticket], StockModel]) -> None:
        self._tickets, self._find = tickets, find

    def find_room(self, ids: list[int], lengths: list[int]) -> list[int]:
        def find_own(ticket: Ticket, length: int) -> int:
            return self._find(ticket).find_room([ticket.request.id], [length])[0]

        pairs = zip(map(self._tickets.__getitem__, ids), lengths, strict=True)
        return [ticket.guard(find_own, ticket, length) or 0 for ticket, length in pairs]

    def run(self, pieces: Pieces, logits: object) -> None:
        def run_own(ticket: Ticket, own: Pieces, rows: object) -> None:
            self._find(ticket).run(own, rows)

        counts = [piece[-1] for piece in pieces]
        parts = torch.from_dlpack(logits).split(counts) if logits else [None] * len(pieces)
        for piece, rows in zip(pieces, parts, strict=True):
            ticket = self._tickets[piece[0]]
            ticket.guard(run_own, ticket, [piece], rows)


class LoadedBackend:
    def __init__(
        self, model: Any, draft: Any, shape: _native.Shape, is_auto: bool, stages: tuple[str, ...]
    ) -> None:
        _models.check_model("model", model := _models.unwrap(model))
        check_usual_generate(model)
        if model.config.is_encoder_decoder:
            raise ValueError(f"a {type(model).__name__} has an encoder; use sk.generate for it")
        self.model, self._draft = model, read_draft(draft, "coupled", model)
        self.shape, self._is_auto, self._stages = shape, is_auto, stages
        self._fingerprints: list[Fingerprint | None] = []
        self._config, self._defaults = copy.deepcopy(model.generation_config), read_defaults(model)

    @property
    def defaults(self) -> Defaults:
        if (config := self.model.generation_config).__dict__ != self._config.__dict__:
            self._defaults = read_defaults(self.model)
            self._config = copy.deepcopy(config)
        return self._defaults

    @property
    def vocabulary(self) -> int:
        return _models.vocabulary_size(self.model)

    def find_tokenizer(self) -> Any:
        return find_tokenizer(self.model, None, "json_schema")

    def make_ensemble(self) -> Ensemble:
        draft, drafter = resolve_draft(self._draft, self.model, self.shape)
        target, member = Member(self.model, None), None
        # All requests share the rotary frequencies, so texts end where LongRoPE changes them.
        positions = int(min(target.positions, rescaling_length(self.model)))
        if _models.runs_compiled(self.model, 1, positions + 1):
            target.program, target.positions = Program(self.model), positions
        elif self.shape.is_tree:
            raise ValueError("tree needs a compiled pass, which long texts of this model lack")
        if is_model(draft):
            member = Member(draft, Program(draft) if _models.verifies_trees(draft) else None)
        return Ensemble(target, member, drafter, self.shape, self._stages)

    @staticmethod
    def _take_fingerprints(ensemble: Ensemble) -> list[Fingerprint | None]:
        members = filter(None, (ensemble.target, ensemble.draft))
        return [Fingerprint(own.program) if own.program else None for own in members]

    def is_stale(self) -> bool:
        with torch.no_grad():
            pairs = zip(
                self._fingerprints, self._take_fingerprints(self.make_ensemble()), strict=True
            )
        return not all(old.matches(new) if old and new else old is new for old, new in pairs)

    def _find_target(self, ensemble: Ensemble, ticket: Ticket) -> StockModel:
        if ticket.target is None:
            decoder = _models.make_stock_decoder(
                self.model,
                1,
                ensemble.target.positions,
                max_drafts=self.shape.depth,
                drafts_callers_code=not self._is_auto,
                hidden_states=ensemble.drafter == "host",
            )
            with torch.no_grad():
                decoder.start([ticket.prompt])
            ticket.target = StockModel(decoder, ticket.request.id)
        found: StockModel = ticket.target
        return found

    @staticmethod
    def _find_draft(model: Any, ticket: Ticket) -> StockModel:
        if ticket.draft is None:
            decoder = _models.make_stock_decoder(model, 1, 0, max_drafts=0, is_draft=True)
            ticket.draft = StockModel(decoder, ticket.request.id)
        found: StockModel = ticket.draft
        return found

    def _add_drafter(
        self, host: Host, tickets: dict[int, Ticket], read_hidden: Callable[..., torch.Tensor]
    ) -> None:
        """A `Drafter` follows a fixed batch, so each request gets a shallow copy."""

        def call(id: int, method: Callable[..., Any], *arguments: Any) -> Any:
            def call_own() -> Any:
                if ticket.draft is None:
                    read = ticket.target.read_hidden if ticket.target else read_hidden
                    own = copy.copy(self._draft)
                    ticket.draft = UserDrafts(own, [ticket.prompt], read, self.vocabulary, id)
                return method(ticket.draft, *arguments)

            ticket = tickets[id]
            with torch.no_grad():
                return ticket.guard(call_own)

        def propose(ids: list[int], depths: list[int]) -> list[list[int]]:
            pairs = zip(ids, depths, strict=True)
            drafts = (depth and call(id, UserDrafts.propose, [id], [depth]) for id, depth in pairs)
            return [own[0] if own else [] for own in drafts]

        def review(tokens: dict[int, list[int]]) -> dict[int, int]:
            for id, own in tokens.items():
                call(id, UserDrafts.observe, {id: own})
            return {}

        host.propose, host.review = propose, review

    def start(self, tickets: dict[int, Ticket], **options: Any) -> _native.Engine:
        with torch.no_grad():
            ensemble, host = self.make_ensemble(), Host()
            self._fingerprints = self._take_fingerprints(ensemble)
        if not ensemble.target.program:
            host.target = _OneByOne(tickets, functools.partial(self._find_target, ensemble))
        if ensemble.draft and not ensemble.draft.program:
            host.draft = _OneByOne(
                tickets, functools.partial(self._find_draft, ensemble.draft.model)
            )
        if ensemble.drafter == "host":
            self._add_drafter(
                host, tickets, lambda *rows: ensemble.target.read_hidden(found(), *rows)
            )
        engine = _native.Engine(ensemble.gather_resources(), host, self.shape, **options)
        # The engine holds its callbacks, where no collector sees a cycle.
        found: Callable[[], Any] = weakref.ref(engine)
        return engine
