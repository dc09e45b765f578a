"""From a specification and data to a PyMC model, its default priors and its starting points."""
