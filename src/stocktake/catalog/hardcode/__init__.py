"""Source code, views and functions that fake what should come from the catalog."""
