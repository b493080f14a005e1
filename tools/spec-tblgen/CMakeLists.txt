# Runs during the build, and is never installed.
add_executable(spec-tblgen
  CppTables.cpp
  PortDoc.cpp
  PythonTables.cpp
  Records.cpp
  StatusCodes.cpp
  spec-tblgen.cpp)
target_include_directories(spec-tblgen SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
target_compile_options(spec-tblgen PRIVATE -fno-exceptions
  $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
# As a target, the archive would bring a second copy of LLVM's support library.
target_link_libraries(spec-tblgen PRIVATE $<TARGET_FILE:LLVMTableGen> LLVM)
spec_unite_folders(spec-tblgen)
