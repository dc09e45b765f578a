"""Point estimates, which start the sampler and scale its default priors."""
