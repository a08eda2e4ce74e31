"""Where quarantined files are kept: one module for each kind of file store."""
