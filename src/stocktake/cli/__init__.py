"""The command line. Commands parse, call and render, and import what they need only when they run."""
