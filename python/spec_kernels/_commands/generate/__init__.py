"""The `spec-kernels generate` command."""
