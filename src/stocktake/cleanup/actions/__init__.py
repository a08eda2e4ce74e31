"""One module for each way to repair a condition."""
