"""A whole step of speculation on a toy model, for tests that repeat one."""

import numpy as np

import spec_kernels as sk

BATCH, DEPTH, SIZE = 2, 2, 8
SAMPLING = sk.Sampling(0.9)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


class Stepper:
    """Has caches of its own. Each `vocabulary` needs kernels of its own."""

    def __init__(self, vocabulary, device):
        self.device = device
        self.head = sk.pack(noise(vocabulary, SIZE), "f32", device=device)
        self.draft_logits = noise(BATCH, DEPTH, vocabulary)
        self.rows = noise(BATCH, DEPTH + 1, 1, SIZE)
        self.caches = (*noise(2, BATCH, 16, 1, SIZE), None, np.full(BATCH, 5))

    def step(self, seed):
        on, seeds = {"device": self.device}, np.arange(seed, seed + BATCH)
        rng = {"sampling": SAMPLING, "seeds": seeds, "positions": seeds, **on}
        drafts = np.empty((BATCH, DEPTH), np.int32)
        for slot in range(DEPTH):
            drafts[:, slot] = sk.draft(self.draft_logits[:, slot], slot=slot, **rng)
        sk.append_kv(self.rows, self.rows, *self.caches, **on)
        hidden = sk.tree_attention(self.rows, *self.caches, **on)[:, :, 0]
        result = sk.accept(hidden, drafts, draft_logits=self.draft_logits, head=self.head, **rng)
        sk.commit_kv(*self.caches, result.path, **on)
        return result.tokens.tobytes(), hidden.tobytes(), self.caches[0].tobytes()
