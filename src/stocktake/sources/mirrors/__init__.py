"""Indexes that mirror a registry's rows: Qdrant collections and tables."""
