include(SpecTools)

add_subdirectory(simulator)

add_spec_tool(spec-opt spec-opt/spec-opt.cpp LINK SpecPipelines)
add_spec_tool(spec-lsp-server
  spec-lsp-server/InputFilter.cpp
  spec-lsp-server/spec-lsp-server.cpp
  LINK SpecPipelines)
add_spec_tool(spec-compile
  spec-compile/Session.cpp
  spec-compile/Upgrade.cpp
  spec-compile/spec-compile.cpp
  LINK SpecCompiler)
add_spec_tool(spec-run
  spec-run/Arguments.cpp
  spec-run/Check.cpp
  spec-run/DeviceRun.cpp
  spec-run/Npy.cpp
  spec-run/spec-run.cpp
  LINK SpecCompiler SpecReference spec_runtime SpecDriver)
add_spec_tool(spec-translate spec-translate/spec-translate.cpp LINK SpecImport)
add_spec_tool(spec-plan spec-plan/Options.cpp spec-plan/spec-plan.cpp APART
  LINK SpecPlanner)
# Loading libMLIR would take longer than a plan does.
target_link_options(spec-plan PRIVATE LINKER:--as-needed)

# This one needs no LLVM.
add_executable(spec-generate spec-generate/spec-generate.cpp)
add_executable(SpecKernels::spec-generate ALIAS spec-generate)
target_link_libraries(spec-generate PRIVATE spec_engine)
target_compile_definitions(spec-generate PRIVATE SPEC_VERSION="${PROJECT_VERSION}")
add_dependencies(installed-tools spec-generate)
install(TARGETS spec-generate EXPORT SpecKernelsTargets DESTINATION bin COMPONENT Tools)
