# The machine's limits are measured with whatever instructions it has.
add_library(probes MODULE dispatch_probe.c fma_probe.c read_probe.c)
target_compile_options(probes PRIVATE -O3 -march=native -ffp-contract=fast)
target_link_libraries(probes PRIVATE spec_runtime SpecTeam)
