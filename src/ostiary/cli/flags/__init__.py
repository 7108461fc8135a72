"""How flags are parsed, and the flags that several commands share."""
