"""Makes the objects that generate rules plan, and keeps them in step."""
