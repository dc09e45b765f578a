"""The `bayesreg` command. PyMC is imported only once a command needs it."""
