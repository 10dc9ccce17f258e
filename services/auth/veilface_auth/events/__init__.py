"""What an engine's vendor or webhook is told: who has opted in, who has left, and what was decided."""
