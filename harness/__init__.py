"""What the tests and the benchmarks share: the peers' kernels, and meters for ours."""
