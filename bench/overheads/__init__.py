from bench.subject import Subject

SUBJECT = Subject(
    "What a call costs beyond its kernels, and the time to compile",
    {
        "calls": "A warm call from Python",
        "dispatch": "Starting a stage on a CPU's threads",
        "compile": "Compiling one variant for each target",
    },
)
