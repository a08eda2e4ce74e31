"""The governed workflow: plans, their approval, their effects and their undoing."""
