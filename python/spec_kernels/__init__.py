"""Exact, fused kernels for speculative decoding, compiled on first use."""

from spec_kernels._arguments.slots import PageIndex
from spec_kernels._arguments.tree import Tree
from spec_kernels._arrays.sharding import Shard, ShardedVocabulary
from spec_kernels._audit import AuditReport, AuditRequest, AuditStep, Language, audit
from spec_kernels._generation import (
    Drafter,
    Emitted,
    Generation,
    Statistics,
    custom_generate,
    generate,
)
from spec_kernels._generation.cost_profile import CostCurve, CostProfile
from spec_kernels._generation.depth_table import DepthTable
from spec_kernels._jit.cache import CompileError, MissingKernelError, forbid_compiling
from spec_kernels._jit.calls import simulator_counts
from spec_kernels._jit.deployment import precompile, warm_up
from spec_kernels._jit.library import BoundCall, EntryPoint, Library
from spec_kernels._jit.precompiled import use_precompiled
from spec_kernels._models import Acceleration, accelerate, load, load_mtp
from spec_kernels._native import LibraryError
from spec_kernels._ops.accept import accept
from spec_kernels._ops.append import append_kv
from spec_kernels._ops.attention import tree_attention
from spec_kernels._ops.commit import Commit, commit_kv
from spec_kernels._ops.confidence import calibrate, record_confidence, top_confidence
from spec_kernels._ops.draft import Children, draft, draft_siblings, draft_top_k
from spec_kernels._ops.eagle import Candidates, DraftTree, Frontier, expand, rerank
from spec_kernels._ops.embed import embed
from spec_kernels._ops.linear import linear
from spec_kernels._ops.ngram import draft_ngram
from spec_kernels._ops.norms import layer_norm, rms_norm
from spec_kernels._ops.pack import pack
from spec_kernels._ops.recurrence import allocate_records, commit_state, tree_delta_rule
from spec_kernels._ops.rotary import rotary
from spec_kernels._ops.schedule import PackedRows, Schedule, pack_rows, schedule
from spec_kernels._packed import PackedWeight
from spec_kernels._serving import Answer, Engine, Request
from spec_kernels._types.codes import Finish, Status
from spec_kernels._types.results import Acceptance, Counters
from spec_kernels._types.sampling import Sampling

__all__ = [
    "Acceleration",
    "Acceptance",
    "Answer",
    "AuditReport",
    "AuditRequest",
    "AuditStep",
    "BoundCall",
    "Candidates",
    "Children",
    "Commit",
    "CompileError",
    "CostCurve",
    "CostProfile",
    "Counters",
    "DepthTable",
    "DraftTree",
    "Drafter",
    "Emitted",
    "Engine",
    "EntryPoint",
    "Finish",
    "Frontier",
    "Generation",
    "Language",
    "Library",
    "LibraryError",
    "MissingKernelError",
    "PackedRows",
    "PackedWeight",
    "PageIndex",
    "Request",
    "Sampling",
    "Schedule",
    "Shard",
    "ShardedVocabulary",
    "Statistics",
    "Status",
    "Tree",
    "accelerate",
    "accept",
    "allocate_records",
    "append_kv",
    "audit",
    "calibrate",
    "commit_kv",
    "commit_state",
    "custom_generate",
    "draft",
    "draft_ngram",
    "draft_siblings",
    "draft_top_k",
    "embed",
    "expand",
    "forbid_compiling",
    "generate",
    "layer_norm",
    "linear",
    "load",
    "load_mtp",
    "pack",
    "pack_rows",
    "precompile",
    "record_confidence",
    "rerank",
    "rms_norm",
    "rotary",
    "schedule",
    "simulator_counts",
    "top_confidence",
    "tree_attention",
    "tree_delta_rule",
    "use_precompiled",
    "warm_up",
]
