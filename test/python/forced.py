"""Has the engine follow given texts, and returns the logits of its passes."""

import torch

from spec_kernels import _native
from spec_kernels._engine.ensemble import Ensemble
from spec_kernels._engine.host import Host
from spec_kernels._engine.member import Member
from spec_kernels._engine.stock import StockModel
from spec_kernels._generation.prompts import split_sampling
from spec_kernels._models import make_stock_decoder
from spec_kernels._models.program import Program
from spec_kernels._types.sampling import Sampling

DEPTH = 3
GREEDY = Sampling(0)


def decode(model, texts, prompt_lens, paces, max_drafts=DEPTH, parents=None, nodes=None):
    """Returns each text's logits after its prompt. Every pass ends in drafts that are rejected.

    A text gets `pace` tokens a step. In a tree, the right drafts are the `nodes` of one path.
    """
    texts, found = [[*text.tolist(), 0] for text in texts], [[] for _ in texts]
    shape = _native.Shape(parents or range(max_drafts), max_drafts)
    path = nodes or range(1, max_drafts + 1)

    def look_ahead(id):
        return texts[id][prompt_lens[id] + 1 + len(found[id]) :] + [0] * max_drafts

    def propose_for(id):
        ahead = look_ahead(id)
        drafts = [ahead[depth - 1] ^ 1 for depth in shape.depths[1:]]
        for token, node in zip(ahead[: paces[id] - 1], path, strict=False):
            drafts[node - 1] = token
        return drafts

    def edit(ids, offsets, tokens, logits, edited, masks, judge):
        logits, edited = torch.from_dlpack(logits), torch.from_dlpack(edited).fill_(-torch.inf)
        for id, start, end in zip(ids, offsets, offsets[1:], strict=False):
            for row in range(end - start):
                edited[start + row, look_ahead(id)[shape.depths[row]]] = 0
        torch.cuda.synchronize() if model.device.type == "cuda" else None
        verdict = judge(1 + max_drafts)
        for id, start, new, rows in zip(
            ids, offsets, verdict["tokens"], verdict["path"], strict=False
        ):
            count = sum(token >= 0 for token in new)
            found[id] += [logits[start + row].clone() for row in [0, *rows][:count]]

    prompts = [text[: length + 1] for text, length in zip(texts, prompt_lens, strict=True)]
    host = Host(propose=lambda ids, _: list(map(propose_for, ids)), edit=edit)
    is_compiled = hasattr(model, "acceleration")
    if not is_compiled:
        host.target = StockModel(make_stock_decoder(model, len(texts), 999, max_drafts=max_drafts))
        host.target.decoder.start(prompts)
    target = Member(model, Program(model) if is_compiled else None)
    resources = Ensemble(target, None, "host", shape, GREEDY.stages).gather_resources()
    options = {"max_batch": len(texts), "cache_bytes": None, "is_one_batch": True}
    engine = _native.Engine(resources, host, shape, [(1, 1, max_drafts)], **options)
    for id, prompt in enumerate(prompts):
        count = len(texts[id]) - len(prompt)
        engine.submit(id, prompt, count, split_sampling(GREEDY, 1)[0], 0, [], False)
    while engine.is_busy:
        engine.step()
    return list(map(torch.stack, found))


def decode_plainly(model, text):
    return decode(model, [text], [0], [1], max_drafts=0)[0]
