"""The types and shapes that each op's arguments may have."""

import re
from dataclasses import dataclass, replace

from spec_kernels._types.sampling import OPTIONS

_FLOATS = ("float32", "float16", "bfloat16")
_IDS = ("int32", "int64")
_F32 = ("float32",)
_I32 = ("int32",)


@dataclass(frozen=True)
class Port:
    """The types and shapes that an argument may have. The shape of a scalar is empty."""

    dtypes: tuple[str, ...]
    shapes: tuple[str, ...]
    packed_shapes: tuple[str, ...] | None = None
    is_updated: bool = False


_SCALAR = Port(_I32, ("",))
_PER_REQUEST = Port(_IDS, ("B",))
_DRAFT_LAW = Port(_FLOATS, ("B N V",), ("T V",))
_PORTS = {
    **{name: Port(_IDS if name == "top_k" else _F32, ("B", "")) for name in OPTIONS},
    "history": Port(_IDS, ("B H",)),
    "prompt_lens": _PER_REQUEST,
    "logit_bias": Port(_FLOATS, ("V", "B V")),
    "allowed": Port(_I32, ("B N+1 W",), ("T W",)),
    "d2t": Port(_IDS, ("V",)),
    "seeds": _PER_REQUEST,
    "positions": _PER_REQUEST,
    # spec.accept
    "target_logits": Port(_FLOATS, ("B N+1 V",), ("T V",)),
    "draft_logits": _DRAFT_LAW,
    "draft_probs": _DRAFT_LAW,
    "draft_tokens": Port(_IDS, ("B N",), ("T",)),
    "parents": Port(_IDS, ("B N",), ("T", "B N")),
    "uniforms": Port(_F32, ("B N",), ("T",)),
    "row_offsets": Port(_IDS, ("B+1",)),
    "max_drafts": _SCALAR,
    "stop_tokens": Port(_IDS, ("B S",)),
    "max_new": _PER_REQUEST,
    # Drafting from logits
    "logits": Port(_FLOATS, ("B V",)),
    "slot": _SCALAR,
    # spec.group
    "round": _SCALAR,
    "journal": Port(_I32, ("I",), is_updated=True),
    "progress": Port(_I32, ("B 2",), is_updated=True),
    # spec.expand
    "tokens": Port(_IDS, ("B F K",)),
    "logprobs": Port(_F32, ("B F K",)),
    "rows": Port(_IDS, ("B F",)),
    "row_scores": Port(_F32, ("B F",)),
    "first_row": _SCALAR,
    # spec.rerank
    "candidate_tokens": Port(_IDS, ("B C",)),
    "candidate_parents": Port(_IDS, ("B C",)),
    "candidate_scores": Port(_F32, ("B C",)),
    "root_positions": _PER_REQUEST,
    # spec.draft_ngram
    "lengths": _PER_REQUEST,
    "depth": _SCALAR,
    "min_n": _SCALAR,
    "max_n": _SCALAR,
    # spec.pack and spec.linear
    "weight": Port(_FLOATS, ("out in",)),
    "x": Port(_FLOATS, ("B in",)),
    "hidden": Port(_FLOATS, ("B N+1 in",), ("T in",)),
    **dict.fromkeys(["packed", "up", "head"], Port(_I32, ("panels words",))),
    **dict.fromkeys(["bias", "up_bias", "head_bias"], Port(_FLOATS, ("out",))),
}
# A draft op has one row a request.
_DRAFT_PORTS = _PORTS | {"allowed": Port(_I32, ("B W",)), "hidden": _PORTS["x"]}

_CACHE = Port((*_FLOATS, "float8_e4m3fn"), ("pages page_size Hkv D",))
_UPDATED_CACHE = Port(_CACHE.dtypes, _CACHE.shapes, is_updated=True)
_NEW_ROWS = Port(_FLOATS, ("B N+1 Hkv D",), ("T Hkv D",))
_SLOT_PORTS = {
    **{name: _PORTS[name] for name in ("row_offsets", "max_drafts")},
    "context_lens": _PER_REQUEST,
    "last_page_lens": _PER_REQUEST,
    "page_table": Port(_IDS, ("B P",)),
    "page_indices": Port(_IDS, ("I",)),
    "page_offsets": Port(_IDS, ("B+1",)),
    **dict.fromkeys(["k_scale", "v_scale"], Port(_F32, ("Hkv", ""))),
}
_STATE_PORTS = {
    **dict.fromkeys(["state_ids", "pending"], _PER_REQUEST),
    "state": Port(_F32, ("states Hv Dk Dv",)),
    "conv_state": Port(_FLOATS, ("states W-1 C",)),
    "records": Port(_F32, ("states R record",)),
}
_NUMBER = Port(_F32, ("",))
_OUTCOME_PORTS = {"depths": _PER_REQUEST, "counts": _PER_REQUEST, "decay": _NUMBER}
_TOP_LOGPROBS = Port(_F32, ("B N",))
_NUMBER_OR_IDS = Port(_IDS, ("B", ""))
_TOTAL = Port(_IDS, ("B",), is_updated=True)
_PER_ROW = Port(_IDS, ("T",))
_PACKED_LAW = Port(_FLOATS, ("T V",))
_LINKED_TREE_PORTS = {
    "predicts": replace(_PER_ROW, is_updated=True),
    "accept_index": Port(_IDS, ("B L",), is_updated=True),
    "accept_token_num": _TOTAL,
    **dict.fromkeys(
        ["candidates", "retrive_index", "retrive_next_token", "retrive_next_sibling"],
        Port(_IDS, ("B N+1",)),
    ),
}
_ENGINE_PORTS = {
    "flashinfer_chain": {
        "draft_probs": _DRAFT_LAW,
        "draft_token_ids": _PORTS["draft_tokens"],
        "target_probs": _PORTS["target_logits"],
        **dict.fromkeys(["seed", "offset"], _NUMBER_OR_IDS),
        **dict.fromkeys(["accepted_total", "emitted_total"], _TOTAL),
    },
    "sglang_greedy": {**_LINKED_TREE_PORTS, "target_predict": _PER_ROW},
    "sglang_sampling": {
        **_LINKED_TREE_PORTS,
        "uniform_samples": Port(_F32, ("B N+1",)),
        "uniform_samples_for_final_sampling": Port(_F32, ("B",)),
        "target_probs": _PORTS["target_logits"],
        **dict.fromkeys(["threshold_single", "threshold_acc"], _NUMBER),
    },
    "vllm": {
        "target_logits": _PACKED_LAW,
        **dict.fromkeys(["draft_sampled", "pos"], _PER_ROW),
        "cu_num_logits": _PORTS["row_offsets"],
        "idx_mapping": _PER_REQUEST,
        **dict.fromkeys(["temperature", "draft_temperature"], Port(_F32, ("slots",))),
        **dict.fromkeys(["seed", "row_mapping"], Port(_IDS, ("slots",))),
        "num_speculative_steps": _SCALAR,
        "draft_logits": Port(_FLOATS, ("R L V",)),
    },
    "vllm_v1": {
        "draft_token_ids": _PER_ROW,
        "max_spec_len": _SCALAR,
        **dict.fromkeys(["cu_num_draft_tokens", "bonus_token_ids", "seeds"], _PER_REQUEST),
        **dict.fromkeys(["target_logits", "draft_probs"], _PACKED_LAW),
        "temperature": Port(_F32, ("B",)),
    },
}
# The ops that give some name a meaning of their own.
_OWN_PORTS = {
    **_ENGINE_PORTS,
    "embed": {"tokens": _PER_REQUEST, "packed": _PORTS["packed"]},
    "schedule": {
        "confidences": Port(_FLOATS, ("B N",)),
        "step_cost": Port(_F32, ("B*N+1",)),
        "budget": Port(_IDS, ("1", "")),
        "limits": _PER_REQUEST,
        "draft_cost": _NUMBER,
    },
    "pack_rows": {
        **{name: _SLOT_PORTS[name] for name in ("row_offsets", "context_lens")},
        **dict.fromkeys(["draft_tokens", "parents"], Port(_IDS, ("B N",))),
        "capacity": _SCALAR,
        "history": _PORTS["history"],
    },
    "record_confidence": {
        **_OUTCOME_PORTS,
        "record": Port(_F32, ("B 2",), is_updated=True),
        "depth": _SCALAR,
        "prior": _NUMBER,
    },
    "top_confidence": {"logprobs": _TOP_LOGPROBS, "table": Port(_F32, ("bins 2",))},
    "calibrate": {
        **_OUTCOME_PORTS,
        "logprobs": _TOP_LOGPROBS,
        "table": Port(_F32, ("bins 2",), is_updated=True),
    },
    "tree_attention": {
        **_SLOT_PORTS,
        "q": Port(_FLOATS, ("B N+1 Hq D",), ("T Hq D",)),
        **dict.fromkeys(["k_cache", "v_cache"], _CACHE),
        "parents": _PORTS["parents"],
        **dict.fromkeys(["scale", "softcap"], _NUMBER),
        "window": _SCALAR,
        "sinks": Port(_FLOATS, ("Hq",)),
    },
    "append_kv": {
        **_SLOT_PORTS,
        **dict.fromkeys(["keys", "values"], _NEW_ROWS),
        **dict.fromkeys(["k_cache", "v_cache"], _UPDATED_CACHE),
    },
    "commit_kv": {
        **_SLOT_PORTS,
        "path": Port(_IDS, ("B N",)),
        "cache": _UPDATED_CACHE,
        "gather": Port((*_FLOATS, "int8", "int16", *_IDS), ("B N+1 X",), ("T X",)),
        "counts": _PER_REQUEST,
        "history": Port(_IDS, ("B H",), is_updated=True),
        "tokens": Port(_IDS, ("B N+1",)),
    },
    "tree_delta_rule": {
        **_STATE_PORTS,
        **{name: _PORTS[name] for name in ("row_offsets", "max_drafts", "parents")},
        "qkv": Port(_FLOATS, ("B N+1 C",), ("T C",)),
        **dict.fromkeys(["a", "b"], Port(_FLOATS, ("B N+1 Hv",), ("T Hv",))),
        **dict.fromkeys(["a_log", "dt_bias"], Port(_FLOATS, ("Hv",))),
        "conv_weight": Port(_FLOATS, ("W C",)),
        "records": replace(_STATE_PORTS["records"], is_updated=True),
    },
    "commit_state": {
        **_STATE_PORTS,
        **{name: replace(_STATE_PORTS[name], is_updated=True) for name in ("state", "conv_state")},
        "path": Port(_IDS, ("B N",)),
        "counts": _PER_REQUEST,
    },
}


def find_port(op: str, name: str) -> Port:
    if op in _OWN_PORTS:
        return _OWN_PORTS[op][re.sub(r"_\d+$", "", name)]
    return (_PORTS if op == "accept" else _DRAFT_PORTS)[name]
