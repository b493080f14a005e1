from bench.subject import Subject

SUBJECT = Subject(
    "Gated delta nets, beside transformers and the memory's limit",
    {"step": "Verifying and committing in Qwen3.5-27B's 48 layers"},
    wants_huge_pages=True,
)
