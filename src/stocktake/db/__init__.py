"""Connections, named queries and what PostgreSQL knows about its own tables."""
