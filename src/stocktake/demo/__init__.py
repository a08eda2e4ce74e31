"""The whole job on a sample site, in a private PostgreSQL."""
