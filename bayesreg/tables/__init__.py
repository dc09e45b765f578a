"""Read files and data frames into `Data`."""
