"""The store: its connection, its migrations, and the adoption of a site's own tables."""
