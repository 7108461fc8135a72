"""Changes the stored objects that mutate-existing rules name."""
