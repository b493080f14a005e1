import os
import platform
import runpy
import shlex

import lit.formats

config.name = "spec-kernels"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".td", ".test", ".c", ".py"]
config.excludes = ["Inputs", "fuzz", "gpu", "lit.cfg.py", "python", "simulator"]
config.test_source_root = os.path.join(config.spec_source_dir, "test")

search_path = [config.spec_tools_dir, config.llvm_tools_dir, os.environ["PATH"]]
if os.path.exists(config.ptxas):
    config.available_features.add("ptxas")
    search_path.append(os.path.dirname(config.ptxas))
if os.path.exists(config.cuda_include_dir):
    config.available_features.add("cuda-headers")
config.available_features.add(platform.machine())
levels = runpy.run_path(os.path.join(config.test_source_root, "Inputs", "cpu_levels.py"))
config.available_features.update(levels["PRESENT"])
for level in levels["MISSING"]:
    lit_config.warning(f"SKIPPED: no test runs the kernels for {level}, which this CPU lacks")
config.environment["PATH"] = os.pathsep.join(search_path)
config.environment["PYTHONPATH"] = os.path.join(config.test_source_root, "Inputs")
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"

for name, value in {
    "%cc": config.c_compiler,
    "%cxx": config.cxx_compiler,
    "%cuda_include": config.cuda_include_dir,
    "%dlpack_include": config.dlpack_include_dir,
    "%mlir_include": config.mlir_include_dir,
    "%spec_include": os.path.join(config.spec_source_dir, "include"),
    "%examples": os.path.join(config.spec_source_dir, "examples"),
    "%python": config.python,
    "%runtime_root": os.path.join(config.spec_source_dir, "runtime"),
    "%libsimulator": os.path.join(config.spec_library_dir, "libspec_simulator.so"),
}.items():
    config.substitutions.append((name, shlex.quote(value)))
