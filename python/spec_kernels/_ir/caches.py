"""Writes the ops on a KV cache, and refuses the types that their verifiers would."""

from collections.abc import Callable

from spec_kernels._ir.form import Form
from spec_kernels._ir.signature import STATUS_TYPE, Signature, TypedStep, listed_names, tensor_type
from spec_kernels._support.limits import MAX_HEAD_SIZE, MAX_VOCABULARY, check_integer

_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2, "float8_e4m3fn": 1}


def write_clauses(signature: Signature, *names: str) -> list[str]:
    return [f"{name}({signature.operands(name)})" for name in names if name in signature]


def row_clauses(signature: Signature, form: Form) -> list[str]:
    """The clauses that say how rows are packed, and what tree they form."""
    clauses = write_clauses(signature, "parents")
    if signature.is_packed:
        clauses.append(f"packed(%row_offsets, %max_drafts : {signature.types['row_offsets']})")
    if form.tree:
        clauses.append(f"tree(#spec.tree<parents {list(form.tree)}>) depth({form.depth})")
    return clauses


def _slot_clauses(signature: Signature, form: Form) -> list[str]:
    clauses = write_clauses(signature, "context_lens", "last_page_lens", "page_table")
    if "page_indices" in signature:
        clauses.append(f"page_indices({signature.operands('page_indices', 'page_offsets')})")
    return clauses + row_clauses(signature, form)


def _check_heads(signature: Signature, cache: str) -> None:
    heads, size = signature.sizes[cache]
    check_integer("the number of KV heads", heads, 1, MAX_VOCABULARY)
    check_integer("the head size", size, 1, MAX_HEAD_SIZE)
    if size * _BYTES[dtype := signature.dtypes[cache]] % 4:
        raise ValueError(f"a head must be a multiple of 4 bytes, which {size} of {dtype} are not")


def _check_sizes(signature: Signature, name: str, like: str) -> None:
    if signature.sizes[name] != signature.sizes[like]:
        raise ValueError(
            f"'{name}' has [Hkv, D] = {signature.sizes[name]}, "
            f"but '{like}' has {signature.sizes[like]}"
        )


def write_pair(signature: Signature, first: str, second: str) -> str:
    """Returns the text of two operands that have one type."""
    if signature.dtypes[first] != signature.dtypes[second]:
        raise TypeError(
            f"'{second}' is {signature.dtypes[second]}, but '{first}' is {signature.dtypes[first]}"
        )
    _check_sizes(signature, second, first)
    return f"%{first}, %{second} : {signature.types[first]}"


def _layer_clauses(signature: Signature, form: Form) -> list[str]:
    """The clauses of one layer's cache."""
    _check_heads(signature, "k_cache")
    for name in ("k_scale", "v_scale"):
        if signature.sizes.get(name):
            signature.check_last_size(name, signature.sizes["k_cache"][0], "for the KV heads")
    cache = f"cache({write_pair(signature, 'k_cache', 'v_cache')})"
    return [cache, *_slot_clauses(signature, form), *write_clauses(signature, "k_scale", "v_scale")]


def _check_query(signature: Signature) -> None:
    kv_heads, size = signature.sizes["k_cache"]
    signature.check_last_size("q", size, "as the cache's head size is")
    heads = check_integer("the number of query heads", signature.sizes["q"][0], 1, MAX_VOCABULARY)
    if heads % kv_heads:
        raise ValueError(f"{heads} query heads cannot be shared equally by {kv_heads} KV heads")
    query, stored = signature.dtypes["q"], signature.dtypes["k_cache"]
    if stored != query and _BYTES[stored] >= _BYTES[query]:
        raise TypeError(f"the cache must be {query} as 'q' is, or narrower, but it is {stored}")
    if "sinks" in signature:
        signature.check_last_size("sinks", heads, "for the query heads")


def _tree_attention(signature: Signature, form: Form) -> TypedStep:
    clauses = [f"query({signature.operands('q')})", *_layer_clauses(signature, form)]
    _check_query(signature)
    clauses += write_clauses(signature, "sinks")
    clauses += [f"{name}(%{name})" for name in ("scale", "window", "softcap") if name in signature]
    returned = {"output": signature.types["q"], "status": STATUS_TYPE}
    if "lse" in form.reports:
        returned["lse"] = tensor_type(3 - signature.is_packed, signature.sizes["q"][:1], "f32")
    return " ".join(clauses), ["output", "lse", "status"], returned


def _append_kv(signature: Signature, form: Form) -> TypedStep:
    clauses = [f"rows({write_pair(signature, 'keys', 'values')})", *_layer_clauses(signature, form)]
    _check_sizes(signature, "keys", "k_cache")
    return " ".join(clauses), ["status"], {"status": STATUS_TYPE}


def _commit_kv(signature: Signature, form: Form) -> TypedStep:
    clauses = write_clauses(signature, "path")
    if caches := [f"%{name}" for name in signature.types if name.startswith("cache")]:
        _check_heads(signature, "cache")
        clauses.append(f"caches({', '.join(caches)} : {signature.types['cache']})")
    clauses += [*_slot_clauses(signature, form), *write_clauses(signature, "counts")]
    if "history" in signature:
        clauses.append(f"history({signature.operands('history', 'tokens')})")

    lengths = "context_lens" if "context_lens" in signature else "last_page_lens"
    returned = {"new_lens": signature.types[lengths], "status": STATUS_TYPE}
    if sources := [name for name in signature.types if name.startswith("gather")]:
        clauses.append(f"gather({signature.operands(*sources)})")
    for source, name in zip(sources, listed_names("gathered", len(sources)), strict=True):
        check_integer("the size of a row to gather", signature.sizes[source][0], 1, MAX_VOCABULARY)
        returned[name] = tensor_type(3, signature.sizes[source], signature.element(source))
    return " ".join(clauses), list(returned), returned


CACHE_STEPS: dict[str, Callable[[Signature, Form], TypedStep]] = {
    "tree_attention": _tree_attention,
    "append_kv": _append_kv,
    "commit_kv": _commit_kv,
}
