"""Says how drafts contradict their account, and what to do."""

from collections.abc import Collection

from spec_kernels._arguments.rules import DRAFT_MAY_SEE


def refuse_shared_slot() -> ValueError:
    return ValueError(
        "two drafts of a request were drawn with one slot. They share their noise, which biases "
        "the output: pass slot=i for draft token i, and note that siblings take one slot each"
    )


def refuse_other_law(names: Collection[str], is_distinct: bool) -> ValueError:
    if "rank" in names and not is_distinct:
        return ValueError(
            "these siblings were drawn without replacement, so taking them for independent would "
            "bias the output: pass drawn='without_replacement'"
        )
    if "rank" in names:
        return ValueError(
            "these siblings are not those of one draft_siblings(replacement=False), in the order "
            "drawn, which would bias the output: say in drawn how they came about"
        )
    advice = "give the draft op and accept the same values"
    if any(name in DRAFT_MAY_SEE or name.endswith("_penalty") for name in names):
        advice += (
            f", and name in draft_saw those of {', '.join(DRAFT_MAY_SEE)} that the draft op got. A "
            "draft's history ends with its ancestors, and its mask is its parent's"
        )
    return ValueError(
        f"the drafts were drawn with another {' and '.join(sorted(names))} than accept would apply "
        f"to draft_logits, which biases the output. Either {advice}. Or pass the probabilities "
        "that they were drawn from as draft_probs, or no draft law"
    )


def refuse_other_rows(name: str) -> ValueError:
    advice = (
        "the very logits that the draft op got for each draft, and leave the temperature to "
        "sampling"
        if name == "draft_logits"
        else "the probabilities after the draft's temperature and filters, or pass draft_logits"
    )
    return ValueError(
        f"{name} is not what the drafts were drawn from, which biases the output: pass {advice}"
    )


def allow_for_chance(refusal: ValueError) -> ValueError:
    return ValueError(
        f"{refusal}. If these drafts equal other draws only by chance, pass drawn='sampled'"
    )


def refuse_chosen() -> ValueError:
    return ValueError(
        "these drafts were chosen by draft_top_k, expand or draft_ngram, so testing them against "
        "the draft's law would bias the output: leave that out, or pass drawn='chosen'. If they "
        "were sampled after all, pass drawn='sampled'"
    )


def refuse_reranked() -> ValueError:
    return ValueError(
        "rerank kept these drafts for their own scores, so testing them against the draft's law "
        "would bias the output: leave that out, or add 'reranked' to drawn"
    )
