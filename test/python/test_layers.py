"""The package's imports follow its layers, and form no circle."""

import ast
import graphlib
from pathlib import Path

import pytest

import spec_kernels as sk

# A module may import from its own package, and from those of earlier lines.
LAYERS = [
    {"_native", "_support"},
    {"_arrays"},
    {"_types"},
    {"_ir", "_packed"},
    {"_jit"},
    {"_arguments"},
    {"_custom_ops", "_origins"},
    {"_ops"},
    {"_models"},
    {"_engine"},
    {"_generation"},
    {"_audit", "_serving", "engines", "torch_ops"},
    {"_commands"},
    {"__init__", "__main__"},
]
HEIGHTS = {name: height for height, layer in enumerate(LAYERS) for name in layer}


def list_imports(module, source):
    """Yields the dotted name of all that is imported, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def make_graph(sources):
    """Returns the modules that each one imports. Names leave out the package's own."""

    def find_module(name):
        while name and name not in sources:
            name = name.rpartition(".")[0]
        return name or "__init__"

    return {
        module: {
            find_module(name.partition(".")[2])
            for name in list_imports(module, source)
            if name.partition(".")[0] == "spec_kernels"
        }
        for module, source in sources.items()
    }


def find_faults(graph):
    return [
        f"{module} imports {other}"
        for module, imported in graph.items()
        for other in imported
        if (own := module.partition(".")[0]) != (theirs := other.partition(".")[0])
        and HEIGHTS[theirs] >= HEIGHTS[own]
    ]


@pytest.fixture(scope="module")
def graph():
    root = Path(sk.__file__).parent
    files = {
        ".".join(path.relative_to(root).with_suffix("").parts): path
        for path in [*root.rglob("*.py"), *root.glob("*.pyi")]
    }
    return make_graph(
        {name.removesuffix(".__init__"): path.read_text() for name, path in files.items()}
    )


def test_every_package_has_a_layer(graph):
    assert {module.partition(".")[0] for module in graph} == set(HEIGHTS)


def test_imports_lead_down(graph):
    assert not find_faults(graph)


def test_no_modules_import_each_other(graph):
    graphlib.TopologicalSorter(graph).prepare()


def test_an_import_inside_a_function_counts():
    graph = make_graph(
        {
            "_ops.a": "def f():\n    from spec_kernels.torch_ops import OPS",
            "torch_ops": "from spec_kernels._ops import a",
        }
    )
    assert find_faults(graph) == ["_ops.a imports torch_ops"]
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(graph).prepare()
