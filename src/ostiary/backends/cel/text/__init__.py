"""CEL source text: building it, asking about it, and laying it out."""
