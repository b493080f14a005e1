from bench.subject import Subject

SUBJECT = Subject(
    "What the GPU kernels read, write and occupy (needs no GPU)",
    {
        "sampling": "Drafting and acceptance",
        "attention": "Tree attention",
        "linear": "Linear layers in each format",
        "recurrence": "A gated delta net's step",
        "models": "A layer of a compiled pass",
    },
    has_rounds=False,
    counted_with="the PTX simulator and `ptxas`",
)
