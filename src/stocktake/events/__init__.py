"""The outbox: emitting events, and reading them back."""
