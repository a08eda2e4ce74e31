"""Messages for people, webhooks for programs, and the heartbeat for an outside monitor."""
