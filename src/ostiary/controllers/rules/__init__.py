"""Generate and mutate-existing rules: their names, their triggers, and the rights that they need."""
