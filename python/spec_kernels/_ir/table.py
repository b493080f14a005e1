# Generated from SpecOps.td. Refresh it with: ninja spec-tables
"""The dialect's static extents and its ops."""

from spec_kernels._ir.schema import Attribute, Op, Port, Size

WORDS = Size("W", "number of mask words", 4194304, has_unit_stride=False)
CHILDREN = Size("K", "number of children", 4194304, has_unit_stride=False)
FRONTIER = Size("F", "frontier size", 4194304, has_unit_stride=False)
CANDIDATES = Size("C", "number of candidates", 4194304, has_unit_stride=False)
KEPT = Size("M", "number of kept nodes", 4194304, has_unit_stride=False)
QUERY_HEADS = Size("Hq", "number of query heads", 4194304, has_unit_stride=False)
KV_HEADS = Size("Hkv", "number of KV heads", 4194304, has_unit_stride=False)
PANELS = Size("panels", "number of panels", 4194304, has_unit_stride=False)
BINS = Size("bins", "number of bins", 4194304, has_unit_stride=False)
NUMBERS = Size("n", "number of elements", 4194304, has_unit_stride=False)
LINES = Size("rows", "number of rows", 4194304, has_unit_stride=False)
VALUE_HEADS = Size("Hv", "number of value heads", 4194304, has_unit_stride=False)
KEY_SIZE = Size("Dk", "key size", 4194304, has_unit_stride=False)
HEADS = Size("H", "number of heads", 4194304, has_unit_stride=False)
CHOSEN = Size("K", "number of chosen experts", 4194304, has_unit_stride=False)
TAPS = Size("W", "convolution width", 4194304, has_unit_stride=False)
VOCABULARY = Size("V", "vocabulary size", 4194304, has_unit_stride=True)
WIDTH = Size("X", "row width", 4194304, has_unit_stride=True)
OUTPUTS = Size("out", "number of outputs", 4194304, has_unit_stride=True)
COLUMNS = Size("columns", "number of columns", 4194304, has_unit_stride=True)
EXPERTS = Size("E", "number of experts", 4194304, has_unit_stride=True)
PAIRS = Size("P", "number of pairs", 4194304, has_unit_stride=True)
CHANNELS = Size("C", "number of channels", 4194304, has_unit_stride=True)
HEAD_SIZE = Size("D", "head size", 4194304, has_unit_stride=True)
VALUE_SIZE = Size("Dv", "value size", 4194304, has_unit_stride=True)
INPUTS = Size("in", "number of inputs", 4194304, has_unit_stride=True)
FEATURES = Size("X", "row width", 4194304, has_unit_stride=True)
PANEL_WORDS = Size("words", "panel size", 9223372036854775807, has_unit_stride=True)
RECORD_SIZE = Size("record", "record size", 4194304, has_unit_stride=True)

OPS = {
    "accept": Op(
        operands=(
            Port("target_logits", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", VOCABULARY),), packed_shapes=(("T", VOCABULARY),)),
            Port("draft_tokens", ("int32", "int64"), shapes=(("B", "N"),), packed_shapes=(("T",),)),
            Port("seeds", ("int32", "int64"), shapes=(("B",),)),
            Port("positions", ("int32", "int64"), shapes=(("B",),)),
            Port("draft_logits", ("float32", "float16", "bfloat16"), shapes=(("B", "N", VOCABULARY),), packed_shapes=(("T", VOCABULARY),)),
            Port("draft_probs", ("float32", "float16", "bfloat16"), shapes=(("B", "N", VOCABULARY),), packed_shapes=(("T", VOCABULARY),)),
            Port("uniforms", ("float32",), shapes=(("B", "N"),), packed_shapes=(("T",),)),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
            Port("max_drafts", ("int32",), shapes=((),)),
            Port("parents", ("int32", "int64"), shapes=(("B", "N"),), packed_shapes=(("T",), ("B", "N"))),
            Port("stop_tokens", ("int32", "int64"), shapes=(("B", "S"),)),
            Port("max_new", ("int32", "int64"), shapes=(("B",),)),
        ),
        results=(
            Port("tokens", ("int32",), shapes=(("B", "N+1"),)),
            Port("counts", ("int32",), shapes=(("B",),)),
            Port("path", ("int32",), shapes=(("B", "N"),)),
            Port("status", ("int32",), shapes=(("B",),)),
            Port("reports", is_variadic=True),
        ),
        attributes=(
            Attribute("rule", "i32", cases={"match": 0, "rejection": 1, "traversal": 2, "target_only": 3}),
            Attribute("tree", mnemonic="tree"),
            Attribute("without_replacement"),
            Attribute("lossy"),
            Attribute("reporting", mnemonic="reports"),
        ),
        has_segments=True,
        is_step=True,
    ),
    "append_kv": Op(
        operands=(
            Port("keys", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", KV_HEADS, HEAD_SIZE),), packed_shapes=(("T", KV_HEADS, HEAD_SIZE),)),
            Port("values", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", KV_HEADS, HEAD_SIZE),), packed_shapes=(("T", KV_HEADS, HEAD_SIZE),)),
            Port("k_cache", ("float32", "float16", "bfloat16", "float8_e4m3fn"), shapes=(("pages", "page_size", KV_HEADS, HEAD_SIZE),), is_updated=True),
            Port("v_cache", ("float32", "float16", "bfloat16", "float8_e4m3fn"), shapes=(("pages", "page_size", KV_HEADS, HEAD_SIZE),), is_updated=True),
            Port("context_lens", ("int32", "int64"), shapes=(("B",),)),
            Port("last_page_lens", ("int32", "int64"), shapes=(("B",),)),
            Port("page_table", ("int32", "int64"), shapes=(("B", "P"),)),
            Port("page_indices", ("int32", "int64"), shapes=(("I",),)),
            Port("page_offsets", ("int32", "int64"), shapes=(("B+1",),)),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
            Port("max_drafts", ("int32",), shapes=((),)),
            Port("k_scale", ("float32",), shapes=((), (KV_HEADS,))),
            Port("v_scale", ("float32",), shapes=((), (KV_HEADS,))),
        ),
        results=(
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        attributes=(
            Attribute("hnd"),
            Attribute("depth", "i64"),
        ),
        has_segments=True,
        same_dtypes=(("keys", "values"), ("k_cache", "v_cache")),
        is_step=True,
    ),
    "bias": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("logit_bias", ("float32", "float16", "bfloat16"), shapes=((VOCABULARY,), ("B", VOCABULARY))),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "calibrate": Op(
        operands=(
            Port("table", ("float32",), shapes=((BINS, 2),), is_updated=True),
            Port("logprobs", ("float32",), shapes=(("B", "N"),)),
            Port("depths", ("int32", "int64"), shapes=(("B",),)),
            Port("counts", ("int32", "int64"), shapes=(("B",),)),
            Port("decay", ("float32",), shapes=((),)),
        ),
        results=(
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        is_step=True,
    ),
    "commit_kv": Op(
        operands=(
            Port("path", ("int32", "int64"), shapes=(("B", "N"),)),
            Port("cache", ("float32", "float16", "bfloat16", "float8_e4m3fn"), shapes=(("pages", "page_size", KV_HEADS, HEAD_SIZE),), is_listed=True, is_updated=True, is_variadic=True),
            Port("context_lens", ("int32", "int64"), shapes=(("B",),)),
            Port("last_page_lens", ("int32", "int64"), shapes=(("B",),)),
            Port("page_table", ("int32", "int64"), shapes=(("B", "P"),)),
            Port("page_indices", ("int32", "int64"), shapes=(("I",),)),
            Port("page_offsets", ("int32", "int64"), shapes=(("B+1",),)),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
            Port("max_drafts", ("int32",), shapes=((),)),
            Port("gather", ("float32", "float16", "bfloat16", "int8", "int16", "int32", "int64"), shapes=(("B", "N+1", WIDTH),), packed_shapes=(("T", WIDTH),), is_variadic=True),
            Port("counts", ("int32", "int64"), shapes=(("B",),)),
            Port("history", ("int32", "int64"), shapes=(("B", "H"),), is_updated=True),
            Port("tokens", ("int32", "int64"), shapes=(("B", "N+1"),)),
        ),
        results=(
            Port("new_lens", ("int32", "int64"), shapes=(("B",),)),
            Port("status", ("int32",), shapes=(("B",),)),
            Port("gathered", shapes=(("B", "N+1", WIDTH),), is_variadic=True),
        ),
        attributes=(
            Attribute("hnd"),
        ),
        has_segments=True,
        is_step=True,
    ),
    "commit_state": Op(
        operands=(
            Port("path", ("int32", "int64"), shapes=(("B", "N"),)),
            Port("counts", ("int32", "int64"), shapes=(("B",),)),
            Port("state", ("float32",), shapes=(("states", VALUE_HEADS, KEY_SIZE, VALUE_SIZE),), is_listed=True, is_updated=True, is_variadic=True),
            Port("conv_state", ("float32", "float16", "bfloat16"), shapes=(("states", TAPS.plus(-1), CHANNELS),), is_listed=True, is_updated=True, is_variadic=True),
            Port("records", ("float32",), shapes=(("states", "R", RECORD_SIZE),), is_listed=True, is_variadic=True),
            Port("state_ids", ("int32", "int64"), shapes=(("B",),)),
            Port("pending", ("int32", "int64"), shapes=(("B",),)),
        ),
        results=(
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        has_segments=True,
        is_step=True,
    ),
    "draft_ngram": Op(
        operands=(
            Port("history", ("int32", "int64"), shapes=(("B", "H"),)),
            Port("lengths", ("int32", "int64"), shapes=(("B",),)),
            Port("depth", ("int32",), shapes=((),)),
            Port("min_n", ("int32",), shapes=((),)),
            Port("max_n", ("int32",), shapes=((),)),
        ),
        results=(
            Port("tokens", ("int32",), shapes=(("B", "N"),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        is_step=True,
    ),
    "draft": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16"), shapes=(("B", VOCABULARY),)),
            Port("seeds", ("int32", "int64"), shapes=(("B",),)),
            Port("positions", ("int32", "int64"), shapes=(("B",),)),
            Port("slot", ("int32",), shapes=((),)),
        ),
        results=(
            Port("tokens", ("int32",), shapes=(("B",),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        is_step=True,
    ),
    "draft_siblings": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16"), shapes=(("B", VOCABULARY),)),
            Port("seeds", ("int32", "int64"), shapes=(("B",),)),
            Port("positions", ("int32", "int64"), shapes=(("B",),)),
            Port("slot", ("int32",), shapes=((),)),
        ),
        results=(
            Port("tokens", ("int32",), shapes=(("B", CHILDREN),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        attributes=(
            Attribute("count", "i64"),
            Attribute("without_replacement"),
        ),
        is_step=True,
    ),
    "draft_top_k": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16"), shapes=(("B", VOCABULARY),)),
        ),
        results=(
            Port("tokens", ("int32",), shapes=(("B", CHILDREN),)),
            Port("logprobs", ("float32",), shapes=(("B", CHILDREN),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        attributes=(
            Attribute("count", "i64"),
        ),
        is_step=True,
    ),
    "elementwise": Op(
        operands=(
            Port("inputs", ("float32", "float16", "bfloat16", "float8_e4m3fn", "int8", "int32", "int64"), is_variadic=True),
            Port("sizes", is_variadic=True),
        ),
        results=(
            Port("result", ("float32", "float16", "bfloat16", "float8_e4m3fn", "int8", "int32", "int64")),
        ),
        attributes=(
            Attribute("dims"),
        ),
        has_segments=True,
        is_step=True,
    ),
    "embed": Op(
        operands=(
            Port("tokens", ("int32", "int64"), shapes=(("B",),)),
            Port("weight", shapes=((PANELS, PANEL_WORDS),), is_listed=True, mnemonic="packed"),
        ),
        results=(
            Port("y", ("float32", "float16", "bfloat16"), shapes=(("B", COLUMNS),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        is_step=True,
    ),
    "expand": Op(
        operands=(
            Port("tokens", ("int32", "int64"), shapes=(("B", FRONTIER, CHILDREN),)),
            Port("logprobs", ("float32",), shapes=(("B", FRONTIER, CHILDREN),)),
            Port("rows", ("int32", "int64"), shapes=(("B", FRONTIER),)),
            Port("row_scores", ("float32",), shapes=(("B", FRONTIER),)),
            Port("first_row", ("int32",), shapes=((),)),
        ),
        results=(
            Port("parents", ("int32",), shapes=(("B", FRONTIER, CHILDREN),)),
            Port("scores", ("float32",), shapes=(("B", FRONTIER, CHILDREN),)),
            Port("next_tokens", ("int32",), shapes=(("B", KEPT),)),
            Port("next_rows", ("int32",), shapes=(("B", KEPT),)),
            Port("next_scores", ("float32",), shapes=(("B", KEPT),)),
            Port("next_sources", ("int32",), shapes=(("B", KEPT),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        attributes=(
            Attribute("width", "i64"),
        ),
        is_step=True,
    ),
    "flashinfer_chain": Op(
        operands=(
            Port("draft_probs", ("float32", "float16", "bfloat16"), shapes=(("B", "N", VOCABULARY),)),
            Port("draft_token_ids", ("int32", "int64"), shapes=(("B", "N"),)),
            Port("target_probs", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", VOCABULARY),)),
            Port("seed", ("int64", "int32"), shapes=((), ("B",))),
            Port("offset", ("int64", "int32"), shapes=((), ("B",))),
            Port("accepted_total", ("int32", "int64"), shapes=(("B",),), is_updated=True),
            Port("emitted_total", ("int32", "int64"), shapes=(("B",),), is_updated=True),
        ),
        results=(
            Port("tokens", ("int32",), shapes=(("B", "N+1"),)),
            Port("accepted", ("int32",), shapes=(("B",),)),
            Port("emitted", ("int32",), shapes=(("B",),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        has_segments=True,
        is_step=True,
    ),
    "frequency_penalty": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("frequency_penalty", ("float32",), shapes=((), ("B",))),
            Port("history", mnemonic="history"),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "gather": Op(
        operands=(
            Port("ids", ("int32", "int64"), shapes=(("B",),)),
            Port("table", ("float32", "float16", "bfloat16", "int32"), shapes=(("T", COLUMNS),)),
        ),
        results=(
            Port("y", ("float32", "float16", "bfloat16", "int32"), shapes=(("B", COLUMNS),)),
        ),
        same_dtypes=(("table", "y"),),
        is_step=True,
    ),
    "group": Op(
        operands=(
            Port("round", ("int32",), shapes=((),)),
            Port("journal", ("int32",), shapes=(("I",),), is_updated=True),
            Port("progress", ("int32",), shapes=(("B", 2),), is_updated=True),
        ),
        results=(
            Port("result", mnemonic="group"),
        ),
        attributes=(
            Attribute("rank", "i64"),
            Attribute("ranks", "i64"),
            Attribute("offset", "i64"),
        ),
    ),
    "grouped_linear": Op(
        operands=(
            Port("x", ("float32", "float16", "bfloat16"), shapes=(("B", INPUTS), ("B", CHOSEN, INPUTS))),
            Port("weight", shapes=((PANELS, PANEL_WORDS),), is_listed=True, mnemonic="packed"),
            Port("experts", ("int32", "int64"), shapes=(("B", CHOSEN),)),
            Port("bias", ("float32", "float16", "bfloat16"), shapes=((EXPERTS, OUTPUTS),)),
        ),
        results=(
            Port("y", ("float32", "float16", "bfloat16"), shapes=(("B", CHOSEN, OUTPUTS),)),
        ),
        attributes=(
            Attribute("activation", "i32", cases={"gelu": 0, "gelu_tanh": 1, "silu": 2, "relu": 3}),
            Attribute("gated"),
            Attribute("rows", "i64"),
        ),
        is_step=True,
    ),
    "history": Op(
        operands=(
            Port("history", ("int32", "int64"), shapes=(("B", "H"),)),
            Port("prompt_lens", ("int32", "int64"), shapes=(("B",),)),
        ),
        results=(
            Port("result", mnemonic="history"),
        ),
    ),
    "layer_norm": Op(
        operands=(
            Port("x", ("float32", "float16", "bfloat16"), shapes=(("B", FEATURES), ("B", "T", FEATURES), ("B", "T", HEADS, FEATURES))),
            Port("weight", ("float32", "float16", "bfloat16"), shapes=((FEATURES,),)),
            Port("bias", ("float32", "float16", "bfloat16"), shapes=((FEATURES,),)),
        ),
        results=(
            Port("y", ("float32", "float16", "bfloat16"), shapes=(("B", FEATURES), ("B", "T", FEATURES), ("B", "T", HEADS, FEATURES))),
        ),
        attributes=(
            Attribute("epsilon", "f32"),
        ),
        has_segments=True,
        is_step=True,
    ),
    "linear": Op(
        operands=(
            Port("x", ("float32", "float16", "bfloat16"), shapes=(("B", INPUTS), ("B", "T", INPUTS))),
            Port("weight", shapes=((PANELS, PANEL_WORDS),), is_listed=True, mnemonic="packed"),
            Port("bias", ("float32", "float16", "bfloat16"), shapes=((OUTPUTS,),)),
            Port("up", shapes=((PANELS, PANEL_WORDS),), is_listed=True, mnemonic="packed"),
            Port("up_bias", ("float32", "float16", "bfloat16"), shapes=((OUTPUTS,),)),
        ),
        results=(
            Port("y", ("float32", "float16", "bfloat16"), shapes=(("B", OUTPUTS), ("B", "T", OUTPUTS))),
        ),
        attributes=(
            Attribute("activation", "i32", cases={"gelu": 0, "gelu_tanh": 1, "silu": 2, "relu": 3}),
            Attribute("rows", "i64"),
            Attribute("argmax"),
        ),
        has_segments=True,
        is_step=True,
    ),
    "map_logits": Op(
        operands=(
            Port("inputs", ("float32", "float16", "bfloat16", "float8_e4m3fn", "int8", "int32", "int64"), is_variadic=True),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32", "float16", "bfloat16")),
        ),
        attributes=(
            Attribute("dims"),
            Attribute("raw"),
        ),
        has_segments=True,
    ),
    "map_vocabulary": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("d2t", ("int32", "int64"), shapes=((VOCABULARY,),)),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "mask": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("allowed", ("int32",), shapes=(("B", WORDS), ("B", "N+1", WORDS)), packed_shapes=(("T", WORDS),)),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "min_p": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("min_p", ("float32",), shapes=((), ("B",))),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "pack": Op(
        operands=(
            Port("weight", ("float32", "float16", "bfloat16"), shapes=((LINES, COLUMNS),)),
        ),
        results=(
            Port("packed", shapes=((PANELS, PANEL_WORDS),), is_listed=True, mnemonic="packed"),
        ),
        attributes=(
            Attribute("transposed"),
        ),
        is_step=True,
    ),
    "pack_rows": Op(
        operands=(
            Port("capacity", ("int32",), shapes=((),)),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
            Port("draft_tokens", ("int32", "int64"), shapes=(("B", "N"),)),
            Port("history", ("int32", "int64"), shapes=(("B", "H"),)),
            Port("context_lens", ("int32", "int64"), shapes=(("B",),)),
            Port("parents", ("int32", "int64"), shapes=(("B", "N"),)),
        ),
        results=(
            Port("tokens", ("int32",), shapes=(("T",),)),
            Port("positions", ("int32",), shapes=(("T",),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        is_step=True,
    ),
    "presence_penalty": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("presence_penalty", ("float32",), shapes=((), ("B",))),
            Port("history", mnemonic="history"),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "rms_norm": Op(
        operands=(
            Port("x", ("float32", "float16", "bfloat16"), shapes=(("B", FEATURES), ("B", "T", FEATURES), ("B", "T", HEADS, FEATURES))),
            Port("weight", ("float32", "float16", "bfloat16"), shapes=((FEATURES,),)),
        ),
        results=(
            Port("y", ("float32", "float16", "bfloat16"), shapes=(("B", FEATURES), ("B", "T", FEATURES), ("B", "T", HEADS, FEATURES))),
        ),
        attributes=(
            Attribute("epsilon", "f32"),
            Attribute("plus_one"),
            Attribute("round_first"),
        ),
        is_step=True,
    ),
    "record_confidence": Op(
        operands=(
            Port("record", ("float32",), shapes=(("B", 2),), is_updated=True),
            Port("depths", ("int32", "int64"), shapes=(("B",),)),
            Port("counts", ("int32", "int64"), shapes=(("B",),)),
            Port("depth", ("int32",), shapes=((),)),
            Port("decay", ("float32",), shapes=((),)),
            Port("prior", ("float32",), shapes=((),)),
        ),
        results=(
            Port("confidences", ("float32",), shapes=(("B", "N"),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        is_step=True,
    ),
    "repetition_penalty": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("repetition_penalty", ("float32",), shapes=((), ("B",))),
            Port("history", mnemonic="history"),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "rerank": Op(
        operands=(
            Port("candidate_tokens", ("int32", "int64"), shapes=(("B", CANDIDATES),)),
            Port("candidate_parents", ("int32", "int64"), shapes=(("B", CANDIDATES),)),
            Port("candidate_scores", ("float32",), shapes=(("B", CANDIDATES),)),
            Port("root_positions", ("int32", "int64"), shapes=(("B",),)),
        ),
        results=(
            Port("tokens", ("int32",), shapes=(("B", KEPT),)),
            Port("parents", ("int32",), shapes=(("B", KEPT),)),
            Port("positions", ("int32",), shapes=(("B", KEPT.plus(1)),)),
            Port("mask", ("int32",), shapes=(("B", KEPT.plus(1), WORDS),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        attributes=(
            Attribute("count", "i64"),
        ),
        is_step=True,
    ),
    "rotary": Op(
        operands=(
            Port("x", ("float32", "float16", "bfloat16"), shapes=(("B", HEADS, HEAD_SIZE), ("B", "T", HEADS, HEAD_SIZE))),
            Port("positions", ("int32", "int64"), shapes=(("B",), ("B", "T"))),
            Port("frequencies", ("float32",), shapes=((PAIRS,),)),
            Port("scale", ("float32",), shapes=((),)),
        ),
        results=(
            Port("y", ("float32", "float16", "bfloat16"), shapes=(("B", HEADS, HEAD_SIZE), ("B", "T", HEADS, HEAD_SIZE))),
        ),
        attributes=(
            Attribute("interleaved"),
        ),
        same_dtypes=(("x", "y"),),
        is_step=True,
    ),
    "route": Op(
        operands=(
            Port("router_logits", ("float32", "float16", "bfloat16"), shapes=(("B", EXPERTS),)),
            Port("scales", ("float32", "float16", "bfloat16"), shapes=((EXPERTS,),)),
        ),
        results=(
            Port("experts", ("int32",), shapes=(("B", CHOSEN),)),
            Port("weights", ("float32",), shapes=(("B", CHOSEN),)),
        ),
        attributes=(
            Attribute("renormalize"),
        ),
        is_step=True,
    ),
    "sglang_greedy": Op(
        operands=(
            Port("predicts", ("int32", "int64"), shapes=(("T",),), is_updated=True),
            Port("accept_index", ("int32", "int64"), shapes=(("B", "L"),), is_updated=True),
            Port("accept_token_num", ("int32", "int64"), shapes=(("B",),), is_updated=True),
            Port("candidates", ("int32", "int64"), shapes=(("B", "N+1"),)),
            Port("retrive_index", ("int32", "int64"), shapes=(("B", "N+1"),)),
            Port("retrive_next_token", ("int32", "int64"), shapes=(("B", "N+1"),)),
            Port("retrive_next_sibling", ("int32", "int64"), shapes=(("B", "N+1"),)),
            Port("target_predict", ("int32", "int64"), shapes=(("T",),)),
        ),
        results=(
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        is_step=True,
    ),
    "sglang_sampling": Op(
        operands=(
            Port("predicts", ("int32", "int64"), shapes=(("T",),), is_updated=True),
            Port("accept_index", ("int32", "int64"), shapes=(("B", "L"),), is_updated=True),
            Port("accept_token_num", ("int32", "int64"), shapes=(("B",),), is_updated=True),
            Port("candidates", ("int32", "int64"), shapes=(("B", "N+1"),)),
            Port("retrive_index", ("int32", "int64"), shapes=(("B", "N+1"),)),
            Port("retrive_next_token", ("int32", "int64"), shapes=(("B", "N+1"),)),
            Port("retrive_next_sibling", ("int32", "int64"), shapes=(("B", "N+1"),)),
            Port("uniform_samples", ("float32",), shapes=(("B", "N+1"),)),
            Port("uniform_samples_for_final_sampling", ("float32",), shapes=(("B",),)),
            Port("target_probs", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", VOCABULARY),)),
            Port("threshold_single", ("float32",), shapes=((),)),
            Port("threshold_acc", ("float32",), shapes=((),)),
        ),
        results=(
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        is_step=True,
    ),
    "schedule": Op(
        operands=(
            Port("confidences", ("float32", "float16", "bfloat16"), shapes=(("B", "N"),)),
            Port("step_cost", ("float32",), shapes=(("K+1",),)),
            Port("budget", ("int32", "int64"), shapes=((), (1,))),
            Port("limits", ("int32", "int64"), shapes=(("B",),)),
            Port("draft_cost", ("float32",), shapes=((),)),
        ),
        results=(
            Port("depths", ("int32",), shapes=(("B",),)),
            Port("row_offsets", ("int32",), shapes=(("B+1",),)),
            Port("best", ("int32",), shapes=((1,),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        has_segments=True,
        is_step=True,
    ),
    "shard": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("group", mnemonic="group"),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "temperature": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("temperature", ("float32",), shapes=((), ("B",))),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "top_a": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("top_a", ("float32",), shapes=((), ("B",))),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "top_confidence": Op(
        operands=(
            Port("logprobs", ("float32",), shapes=(("B", "N"),)),
            Port("table", ("float32",), shapes=((BINS, 2),)),
        ),
        results=(
            Port("confidences", ("float32",), shapes=(("B", "N"),)),
        ),
        is_step=True,
    ),
    "top_k": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("top_k", ("int32", "int64"), shapes=((), ("B",))),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "top_p": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("top_p", ("float32",), shapes=((), ("B",))),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
    ),
    "tree_attention": Op(
        operands=(
            Port("q", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", QUERY_HEADS, HEAD_SIZE),), packed_shapes=(("T", QUERY_HEADS, HEAD_SIZE),)),
            Port("k_cache", ("float32", "float16", "bfloat16", "float8_e4m3fn"), shapes=(("pages", "page_size", KV_HEADS, HEAD_SIZE),)),
            Port("v_cache", ("float32", "float16", "bfloat16", "float8_e4m3fn"), shapes=(("pages", "page_size", KV_HEADS, HEAD_SIZE),)),
            Port("context_lens", ("int32", "int64"), shapes=(("B",),)),
            Port("last_page_lens", ("int32", "int64"), shapes=(("B",),)),
            Port("page_table", ("int32", "int64"), shapes=(("B", "P"),)),
            Port("page_indices", ("int32", "int64"), shapes=(("I",),)),
            Port("page_offsets", ("int32", "int64"), shapes=(("B+1",),)),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
            Port("max_drafts", ("int32",), shapes=((),)),
            Port("k_scale", ("float32",), shapes=((), (KV_HEADS,))),
            Port("v_scale", ("float32",), shapes=((), (KV_HEADS,))),
            Port("parents", ("int32", "int64"), shapes=(("B", "L"),), packed_shapes=(("T",), ("B", "L"))),
            Port("scale", ("float32",), shapes=((),)),
            Port("window", ("int32",), shapes=((),)),
            Port("softcap", ("float32",), shapes=((),)),
            Port("sinks", ("float32", "float16", "bfloat16"), shapes=((QUERY_HEADS,),)),
        ),
        results=(
            Port("output", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", QUERY_HEADS, HEAD_SIZE),), packed_shapes=(("T", QUERY_HEADS, HEAD_SIZE),)),
            Port("lse", ("float32",), shapes=(("B", "N+1", QUERY_HEADS),), packed_shapes=(("T", QUERY_HEADS),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        attributes=(
            Attribute("hnd"),
            Attribute("tree", mnemonic="tree"),
            Attribute("depth", "i64"),
        ),
        has_segments=True,
        same_dtypes=(("k_cache", "v_cache"),),
        is_step=True,
    ),
    "tree_delta_rule": Op(
        operands=(
            Port("qkv", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", CHANNELS),), packed_shapes=(("T", CHANNELS),)),
            Port("a", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", VALUE_HEADS),), packed_shapes=(("T", VALUE_HEADS),)),
            Port("b", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", VALUE_HEADS),), packed_shapes=(("T", VALUE_HEADS),)),
            Port("a_log", ("float32", "float16", "bfloat16"), shapes=((VALUE_HEADS,),)),
            Port("dt_bias", ("float32", "float16", "bfloat16"), shapes=((VALUE_HEADS,),)),
            Port("conv_weight", ("float32", "float16", "bfloat16"), shapes=((TAPS, CHANNELS),)),
            Port("conv_state", ("float32", "float16", "bfloat16"), shapes=(("states", TAPS.plus(-1), CHANNELS),)),
            Port("state", ("float32",), shapes=(("states", VALUE_HEADS, KEY_SIZE, VALUE_SIZE),)),
            Port("records", ("float32",), shapes=(("states", "R", RECORD_SIZE),), is_updated=True),
            Port("state_ids", ("int32", "int64"), shapes=(("B",),)),
            Port("pending", ("int32", "int64"), shapes=(("B",),)),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
            Port("max_drafts", ("int32",), shapes=((),)),
            Port("parents", ("int32", "int64"), shapes=(("B", "L"),), packed_shapes=(("T",), ("B", "L"))),
        ),
        results=(
            Port("output", ("float32", "float16", "bfloat16"), shapes=(("B", "N+1", VALUE_HEADS, VALUE_SIZE),), packed_shapes=(("T", VALUE_HEADS, VALUE_SIZE),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        attributes=(
            Attribute("tree", mnemonic="tree"),
            Attribute("depth", "i64"),
        ),
        has_segments=True,
        same_dtypes=(("a", "b"), ("qkv", "conv_state")),
        is_step=True,
    ),
    "vllm": Op(
        operands=(
            Port("target_logits", ("float32", "float16", "bfloat16"), shapes=(("T", VOCABULARY),)),
            Port("draft_sampled", ("int32", "int64"), shapes=(("T",),)),
            Port("cu_num_logits", ("int32", "int64"), shapes=(("B+1",),)),
            Port("pos", ("int32", "int64"), shapes=(("T",),)),
            Port("idx_mapping", ("int32", "int64"), shapes=(("B",),)),
            Port("temperature", ("float32",), shapes=(("states",),)),
            Port("seed", ("int32", "int64"), shapes=(("states",),)),
            Port("num_speculative_steps", ("int32",), shapes=((),)),
            Port("draft_logits", ("float32", "float16", "bfloat16"), shapes=(("R", "L", WIDTH),)),
            Port("row_mapping", ("int32", "int64"), shapes=(("states",),)),
            Port("draft_temperature", ("float32",), shapes=(("states",),)),
        ),
        results=(
            Port("sampled", ("int64",), shapes=(("B", "N+1"),)),
            Port("num_sampled", ("int32",), shapes=(("B",),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        attributes=(
            Attribute("block"),
            Attribute("depth", "i64"),
        ),
        has_segments=True,
        is_step=True,
    ),
    "vllm_v1": Op(
        operands=(
            Port("draft_token_ids", ("int32", "int64"), shapes=(("T",),)),
            Port("max_spec_len", ("int32",), shapes=((),)),
            Port("cu_num_draft_tokens", ("int32", "int64"), shapes=(("B",),)),
            Port("target_logits", ("float32", "float16", "bfloat16"), shapes=(("T", VOCABULARY),)),
            Port("bonus_token_ids", ("int32", "int64"), shapes=(("B",),)),
            Port("draft_probs", ("float32", "float16", "bfloat16"), shapes=(("T", VOCABULARY),)),
            Port("temperature", ("float32",), shapes=(("B",),)),
            Port("seeds", ("int32", "int64"), shapes=(("B",),)),
        ),
        results=(
            Port("tokens", ("int32",), shapes=(("B", "N+1"),)),
            Port("status", ("int32",), shapes=(("B",),)),
        ),
        attributes=(
            Attribute("depth", "i64"),
        ),
        has_segments=True,
        is_step=True,
    ),
    "vocabulary": Op(
        operands=(
            Port("logits", ("float32", "float16", "bfloat16")),
            Port("row_offsets", ("int32", "int64"), shapes=(("B+1",),)),
        ),
        results=(
            Port("result", ("float32",)),
        ),
        attributes=(
            Attribute("size", "i64"),
        ),
    ),
}
