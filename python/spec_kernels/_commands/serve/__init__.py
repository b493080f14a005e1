"""The `spec-kernels serve` command, which speaks OpenAI's API."""
