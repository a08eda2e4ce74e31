"""Plain values, and the configuration. Nothing here opens a database or a site's files."""
