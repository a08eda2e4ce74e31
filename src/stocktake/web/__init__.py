"""The web surface: pages, a JSON API, metrics and a health URL."""
