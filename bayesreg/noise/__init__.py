"""What lies between the relation and a recorded y: scatter, outliers, errors and selection."""
