"""Reports in, findings out: a module for each format."""
