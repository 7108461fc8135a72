"""One module for each kind of behaviour that is compared."""
