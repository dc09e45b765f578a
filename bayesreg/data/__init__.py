"""What was measured: the `Data` container, its checks, its scales and reading it from tables."""
