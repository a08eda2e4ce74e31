"""A Qdrant collection, on a server or in a folder."""
