"""`make image`: builds and publishes the image on loopback, and runs it with no container daemon."""
