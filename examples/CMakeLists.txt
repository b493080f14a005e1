include(SpecKernelLibrary)

spec_add_kernel_library(accept SOURCE accept.mlir DEPTHS 4)
add_executable(accept-example accept.c)
target_link_libraries(accept-example PRIVATE accept)

add_executable(step-example step/Device.cpp step/Step.cpp step/main.cpp)
target_link_libraries(step-example PRIVATE spec_runtime ${CMAKE_DL_LIBS})
