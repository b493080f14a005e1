# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""Every tool refuses what nests too deep for MLIR's parser, and takes what is just within."""

import json
import re
import subprocess
from pathlib import Path

from numbers_harness import call, read_source, succeed

REFUSAL = "this nests more than 256 deep"


def holding(attribute):
    return f"module attributes {{a.b = {attribute}}} {{}}"


def chain_aliases(sigil, opening, closing, depth):
    definitions = (f"{sigil}a{i + 1} = {opening}{sigil}a{i}{closing}\n" for i in range(depth))
    return f"{sigil}a0 = i1\n{''.join(definitions)}{holding(f'{sigil}a{depth}')}"


def mapping(expression):
    return holding(f"affine_map<(d0)[s0] -> ({expression})>")


SOURCES = {
    "arrays": lambda n: holding("[" * n + "]" * n),
    "dictionaries": lambda n: holding("{a = " * n + "1" + "}" * n),
    "types": lambda n: holding("tuple<() -> i1, " * n + "i1" + ">" * n),
    "regions": lambda n: "module {" * n + "}" * n,
    "locations": lambda n: "module {} loc(" + '"a"(' * n + "unknown" + ")" * (n + 1),
    "parentheses": lambda n: mapping("(" * n + "d0" + ")" * n),
    "negations": lambda n: mapping("-" * n + "d0"),
    "quotients": lambda n: mapping("d0" + " floordiv s0" * n),
    "attribute aliases": lambda n: chain_aliases("#", "[", "]", n),
    "type aliases": lambda n: chain_aliases("!", "tuple<", ">", n),
}


def check_refused(path, message=REFUSAL):
    for command in (["spec-opt"], ["spec-compile", "-o", "x.so"], ["spec-run"]):
        result = call(*command, path)
        assert result.returncode == 1, (command, result.returncode)
        assert message in result.stderr, result.stderr[:200]


for kind, write in SOURCES.items():
    print(kind)
    Path("deep.mlir").write_text(write(10_000))
    check_refused("deep.mlir")
    Path("within.mlir").write_text(write(250))
    succeed(call("spec-opt", "within.mlir"))

# Brackets in strings and comments, and the elements of a long list, are no levels.
flat = holding(
    f'["\\"{"[" * 300}", {"-1, " * 300} affine_set<(d0) : ({"d0 <= 1, " * 300} d0 >= 0)>]'
)
Path("flat.mlir").write_text(f"// {'(' * 300}\n{flat}")
succeed(call("spec-opt", "flat.mlir"))

Path("result.mlir").write_text("func.func @f() { return %r#1073741824 : i1 }")
check_refused("result.mlir", "a result's number must be at most 65535")

pipeline = call("spec-opt", "flat.mlir", "--pass-pipeline=" + "any(" * 10_000 + ")" * 10_000)
assert (pipeline.returncode, REFUSAL in pipeline.stderr) == (1, True)


# MLIR reads deep bytecode slowly, and mlir-opt needs a large stack to write a deep expression.
for kind, depth in {"arrays": 300, "regions": 300, "locations": 300, "quotients": 10_000}.items():
    Path("deep.mlir").write_text(SOURCES[kind](depth))
    write = "mlir-opt deep.mlir --mlir-disable-threading --emit-bytecode -o deep.mlirbc"
    succeed(call("sh", "-c", f"ulimit -s $(ulimit -Hs) && {write}"))
    check_refused("deep.mlirbc")
Path("draft.mlir").write_text(read_source("draft.mlir", V=4))
succeed(call("spec-opt", "draft.mlir", "--emit-bytecode", "-o", "draft.mlirbc"))
succeed(call("spec-compile", "draft.mlirbc", "--emit=mlir"))


def message(method, **fields):
    return json.dumps({"jsonrpc": "2.0", "method": method, **fields})


def change(version, text):
    edit = {"textDocument": document | {"version": version}, "contentChanges": [{"text": text}]}
    return message("textDocument/didChange", params=edit)


# The language server reports the place, and serves on.
document = {"uri": "file:///a.mlir", "languageId": "mlir", "version": 1}
deep = SOURCES["arrays"](10_000)
session = [
    message("initialize", id=0, params={"capabilities": {}}),
    message("textDocument/didOpen", params={"textDocument": document | {"text": "\n" + deep}}),
    "[" * 100_000,
    change(2, "module {}"),
    change(3, deep),
    message("shutdown", id=1),
    message("exit"),
]
framed = "".join(f"Content-Length: {len(text)}\r\n\r\n{text}" for text in session)
served = subprocess.run("spec-lsp-server", input=framed, capture_output=True, text=True)
replies = [json.loads(text) for text in re.split(r"Content-Length: \d+", succeed(served))[1:]]
latest = {r["params"]["version"]: r["params"]["diagnostics"] for r in replies if "params" in r}
shown = {v: [(d["range"]["start"]["line"], d["message"]) for d in own] for v, own in latest.items()}
assert shown == {1: [(1, REFUSAL)], 2: [], 3: [(0, REFUSAL)]}, shown
