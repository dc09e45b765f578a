"""Mean functions: the relation between true x and true y."""
