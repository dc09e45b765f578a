"""Turn a user's NumPy function into steps that NumPy and PyTensor can repeat and differentiate."""
