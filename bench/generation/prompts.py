"""The prompts, one for each kind of work."""

_CODE = '''def mean_by_key(rows, key, field):
    """Returns the mean of a field for each value of a key."""
    totals, counts = {}, {}
    for row in rows:
        totals[row[key]] = totals.get(row[key], 0) + row[field]
        counts[row[key]] = counts.get(row[key], 0) + 1
    return {name: totals[name] / counts[name] for name in totals}
'''

_ARTICLE = (
    "The town council voted on Tuesday to replace the harbour's wooden footbridge, which has been "
    "closed since a storm in February. The new bridge will be made of steel, will be two metres "
    "wider than the old one, and is expected to cost 4.2 million pounds. Work will start in the "
    "autumn and should take fourteen months. Shop owners on the east bank say that trade has "
    "fallen by a third since the closure, because visitors now face a walk of twenty minutes. The "
    "council will run a free ferry at weekends until the bridge opens. A local history society "
    "opposed the plan, and has asked for the old oak beams to be kept in the town museum."
)

PROMPTS = {
    "chat": "Why do the seasons change? Explain it to a curious twelve-year-old.",
    "code": f"Rename the argument rows to records in this function.\n\n```python\n{_CODE}```\n",
    "summary": f"Summarise this article.\n\n{_ARTICLE}\n\nSummary:",
    "open": "Write a story that begins: The lighthouse keeper had not seen a ship in nine years,",
}
