"""find_package(SpecKernels), from `cmake --install` and from the wheel."""

import re
import shutil

import pytest
from installing import ENGINE, ROOT, run


def configure(project, *options, status=0):
    output = run("cmake", "-S", project, "-B", project / "build", *options, status=status)
    return " ".join(output.split())


def build(project, status=0):
    return run("cmake", "--build", project / "build", status=status)


def check_engine(project, tokens):
    output = run(project / "build/engine", env={})
    assert re.fullmatch(rf"(x86-64.*|aarch64): {tokens}\nsm_90: {tokens}\n", output)


@pytest.fixture
def engine(tmp_path):
    return shutil.copytree(ENGINE, tmp_path / "an engine")


@pytest.fixture
def try_project(moved_prefix, tmp_path):
    """Configures a project that has no compiler, beside a copy of verifier.mlir."""

    def try_project(text, *options, version="", status=0):
        shutil.copy(ENGINE / "verifier.mlir", tmp_path)
        (tmp_path / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.20)\nproject(Test NONE)\n"
            f"find_package(SpecKernels {version} REQUIRED)\n{text}\n"
        )
        prefix = f"-DCMAKE_PREFIX_PATH={moved_prefix}"
        return configure(tmp_path, "-GNinja", prefix, *options, status=status)

    return try_project


def test_the_example_builds_from_a_moved_prefix_and_follows_its_source(engine, moved_prefix):
    configure(engine, "-GNinja", f"-DCMAKE_PREFIX_PATH={moved_prefix}")
    assert "Compiling kernel library" in build(engine)
    check_engine(engine, "100 101 102")
    assert "Compiling kernel library" not in build(engine)

    # At this temperature every token is as likely, so the first draft fails.
    source = engine / "verifier.mlir"
    source.write_text(source.read_text().replace("0.8", "1.0e6"))
    build(engine)
    check_engine(engine, r"\d+")

    source.write_text(source.read_text().replace("match", "mismatch"))
    assert re.search(r"verifier\.mlir:\d+:\d+: error", build(engine, status=1))


def test_the_example_builds_from_the_wheel(engine, from_wheel):
    assert from_wheel.run("spec-kernels", "--prefix") == f"{from_wheel.package}\n"
    folder = from_wheel.run("spec-kernels", "--cmake-dir").rstrip()
    configure(engine, "-GUnix Makefiles", f"-DSpecKernels_DIR={folder}")
    build(engine)
    check_engine(engine, "100 101 102")

    # The system has a dlpack.h too, which a user's may not.
    [dependencies] = engine.glob("build/CMakeFiles/engine.dir/*.o.d")
    [header] = re.findall(r"\S*dlpack\.h", dependencies.read_text())
    assert header.startswith(str(from_wheel.package))


def test_a_host_links_the_engine_of_the_wheel(from_wheel, tmp_path):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.S)[1]
    (tmp_path / "host.c").write_text(source)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.20)
        project(Host C)
        find_package(SpecKernels REQUIRED)
        add_executable(host host.c)
        target_link_libraries(host PRIVATE SpecKernels::engine)
    """)
    folder = from_wheel.run("spec-kernels", "--cmake-dir").rstrip()
    configure(tmp_path, "-GNinja", f"-DSpecKernels_DIR={folder}")
    build(tmp_path)
    assert "export.json" in run(tmp_path / "build/host", tmp_path, status=1)


def test_the_package_names_no_folder_of_the_build(moved_prefix):
    files = list(moved_prefix.glob("lib/cmake/SpecKernels/*"))
    assert files
    assert [path for path in files if re.search(f"{ROOT}/|/usr/.*llvm", path.read_text())] == []


def test_a_later_version_is_refused(try_project):
    assert 'compatible with requested version "99"' in try_project("", version="99", status=1)


def test_a_library_takes_a_generated_source_and_new_options(try_project, moved_prefix, tmp_path):
    project = """
        add_custom_command(OUTPUT made.mlir
          COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_SOURCE_DIR}/verifier.mlir made.mlir)
        spec_add_kernel_library(made SOURCE ${CMAKE_BINARY_DIR}/made.mlir
          TARGETS sm_80 DEPTHS ${DEPTHS} OPTIONS --ptxas=none OUTPUT_DIRECTORY deep/down)
        install(FILES $<TARGET_PROPERTY:made,SPEC_LIBRARY_FILE> DESTINATION lib)
    """
    for depths in ["1"], ["1", "2"]:
        try_project(project, f"-DDEPTHS={';'.join(depths)}")
        build(tmp_path)
        run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / depths[-1])
        options = ["--target=sm_80", f"--depths={','.join(depths)}", "--ptxas=none"]
        expected = tmp_path / "expected.so"
        run(moved_prefix / "bin/spec-compile", ENGINE / "verifier.mlir", *options, "-o", expected)
        assert (tmp_path / depths[-1] / "lib/libmade.so").read_bytes() == expected.read_bytes()
    assert (tmp_path / "build/deep/down/libmade.h").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("k", "name a .mlir file with SOURCE"),
        ("SOURCE verifier.mlir", "the first argument must name the library"),
        ("a/b SOURCE verifier.mlir", "the first argument must name the library"),
        ("k SOURCE missing.mlir", "there is no file"),
        ("k SOURCE .", "there is no file"),
        ("k SOURCE verifier.mlir TARGET cpu", "unknown argument 'TARGET'"),
        ("k SOURCE verifier.mlir DEPTHS", "DEPTHS has no value"),
        ("k SOURCE verifier.mlir DEPTHS 1 two", "DEPTHS takes numbers, not 'two'"),
        ("k SOURCE verifier.mlir ROWS -1", "ROWS takes numbers, not '-1'"),
    ],
)
def test_a_bad_argument_is_named(try_project, arguments, message):
    assert message in try_project(f"spec_add_kernel_library({arguments})", status=1)


def test_a_cross_build_must_name_its_targets(try_project):
    project = "spec_add_kernel_library(k SOURCE verifier.mlir)"
    assert "must name its TARGETS" in try_project(project, "-DCMAKE_SYSTEM_NAME=Linux", status=1)


@pytest.mark.parametrize(
    ("arguments", "message"), [("TARGETS sm_1", "'sm_1'"), ("TARGETS sm_80 ROWS 999", "999")]
)
def test_the_compiler_names_a_value_that_it_refuses(try_project, tmp_path, arguments, message):
    try_project(f"spec_add_kernel_library(k SOURCE verifier.mlir {arguments})")
    assert re.search(f"error: .*{message}", build(tmp_path, status=1))
