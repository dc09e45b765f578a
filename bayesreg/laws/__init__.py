"""The law of a measured y, and the distributions that it sums."""
