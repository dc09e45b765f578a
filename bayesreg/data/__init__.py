"""What was measured: the `Data` container, its columns, its checks and its scales."""
