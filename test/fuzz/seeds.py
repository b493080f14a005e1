"""Makes a fuzz target's first inputs from the project's own files: seeds.py TARGET FOLDER.

The targets for PTX and tables need spec-compile on the path.
"""

import itertools
import json
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INPUTS = ROOT / "test/Inputs"
sys.path.append(str(INPUTS))

import cache_sources  # noqa: E402
import npy  # noqa: E402

PTX_MODULE = """.version 8.8
.target sm_120
.address_size 64
.extern .shared .align 16 .b8 dynamic[];
.global .align 4 .u32 table[4] = {1, 2, 3, 4};
.visible .entry test(.param .u64 in, .param .u64 out) .maxntid 32 {
.reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %r<16>, %thread, %block, %myTile;
.reg .b64 %d<8>, %in, %out, %myIn, %myOut; .shared .align 16 .b32 tile[1024];
ld.param.u64 %in, [in]; ld.param.u64 %out, [out]; mov.u32 %thread, %tid.x;
mad.wide.u32 %myIn, %thread, 4, %in; mad.wide.u32 %myOut, %thread, 4, %out;
mov.u32 %myTile, tile; mad.lo.u32 %myTile, %thread, 4, %myTile;
BODY
ret;
}
"""


def compile_source(source, *flags):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "output")
        command = ["spec-compile", "-", "--depths=1", "--rows=8", *flags, "-o", output]
        subprocess.run(command, input=source, text=True, check=True)
        return output.read_bytes()


def read_input(path):
    text = path.read_text().replace("$FLOAT", "f32").replace("$ID", "i32")
    return re.sub(r"\$[A-Z]+", "8", text)


def list_dialect():
    for path in sorted([*ROOT.glob("examples/*.mlir"), *ROOT.glob("test/**/*.mlir")]):
        for part in read_input(path).split("// -----"):
            part = re.sub(r"//.*", "", part)
            # One function is quicker to parse than a file, and takes more of the mutations.
            aliases = "".join(re.findall(r"^[!#].*\n", part, re.M))
            functions = [m[0] for m in re.finditer(r"^( *)func\.func .*?^\1}", part, re.M | re.S)]
            yield from [aliases + function for function in functions] or [part]


def list_ptx():
    for path in sorted(ROOT.glob("test/simulator/*Test.cpp")):
        text = re.sub(r'"\s+"', "", path.read_text())
        for raw, plain in re.findall(r'R"\((.*?)\)"|"([^"\n]*;)"', text, re.S):
            yield PTX_MODULE.replace("BODY", raw or plain)
    yield compile_source(read_input(INPUTS / "ngram.mlir"), "--target=sm_80", "--emit=ptx")


def cut_table(library):
    start = re.search(rb"SPEC.\0\0\0", library, re.S).start()
    (size,) = struct.unpack_from("<Q", library, start + 8)
    return library[start : start + size]


def list_table():
    sources = [(INPUTS / "version-2.mlir").read_text(), cache_sources.commit("counts", "history")]
    sources += [read_input(INPUTS / name) for name in ("confidences.mlir", "ngram.mlir")]
    program = (INPUTS / "stack.mlir").read_text()
    for source in [*sources, program]:
        yield cut_table(compile_source(source, "--target=x86-64"))
    yield cut_table(compile_source(program, "--target=sm_80", "--ptxas=none"))


def list_npy():
    types = ["<f2", ">f4", "<f8", "|i1", ">u2", "<i4", "<u8", "|V2"]
    for descr, shape in itertools.product(types, [(), (3,), (2, 0, 5), (2, 3, 2)]):
        rank = len(shape)
        yield npy.encode(shape, descr, bytes(range(96)), rank == 3, version=1 + rank % 3)


def list_devices():
    yield json.dumps(json.loads((INPUTS / "device-profile-1.json").read_text()))


def list_configs():
    config = (ROOT / "examples/qwen3.5-27b.json").read_text()
    yield from [config, config.encode("utf-16")]
    # Each family gets a share of the fields that the planner's source names.
    source = "".join(path.read_text() for path in sorted(ROOT.glob("lib/Model/[BCS]*.cpp")))
    fields = sorted(set(re.findall(r'"([a-z]+(?:_[a-z0-9]+)+)"', source)))
    sizes = [f for f in fields if re.search("size|dim|rank|^n|experts|period|offset|^mamba", f)]
    base = {"hidden_size": 64, "num_hidden_layers": 4, "num_attention_heads": 4, "vocab_size": 99}
    families = re.findall(r'Family\("(\w+)', (ROOT / "lib/Model/Families.cpp").read_text())
    for index, family in enumerate(families):
        chosen = [f for f in sizes if f not in ("new_decoder_architecture", "n_layers")]
        unused = dict.fromkeys(fields[index :: len(families)])
        yield json.dumps(unused | dict.fromkeys(chosen, 2) | base | {"model_type": family})
        yield json.dumps({"text_config": base | {"model_type": family, "intermediate_size": 8}})

    experts = {"intermediate_size": 8, "num_experts": 4, "moe_k": 2, "expert_dtype": "fp4"}
    scheme = {"num_bits": 4, "type": "float", "group_size": 16, "symmetric": False}
    group = {"targets": ["Linear", r"re:.*\.(?:\d+)\.mlp"], "weights": scheme}
    for settings in [
        {"config_groups": {"group_0": group}, "ignore": ["lm_head", "*.attn"]},
        {"quantized_layers": {"layers.0.experts": {"quant_algo": "NVFP4"}}},
        {"quant_method": "gptq", "bits": 3, "group_size": -1, "kv_cache_scheme": scheme},
    ]:
        yield json.dumps(base | experts | {"quantization_config": settings})


SEEDS = {
    "dialect": list_dialect,
    "npy": list_npy,
    "planner-config": list_configs,
    "planner-device": list_devices,
    "ptx": list_ptx,
    "table": list_table,
}

if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[sys.argv[1]]()):
        (folder / f"seed-{index}").write_bytes(seed.encode() if isinstance(seed, str) else seed)
