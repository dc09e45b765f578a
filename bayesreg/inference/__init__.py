"""From a specification and data to a plan, and from a model to its posterior."""
