"""Rows held against the points that index them."""
