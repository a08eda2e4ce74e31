"""Runs scheduled scans, cleanup and notifications as Procrastinate jobs."""
