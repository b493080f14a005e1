# cmake -DINPUT=<file> -DOUTPUT=<file> -P WriteBuildId.cmake
# Writes the linker flag that makes the digest of INPUT a build ID.

file(SHA256 "${INPUT}" digest)
file(WRITE "${OUTPUT}" "--build-id=0x${digest}\n")
