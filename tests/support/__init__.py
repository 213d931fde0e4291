"""What the end-to-end tests, the GPU tests and the benchmarks share. Standard library only."""
