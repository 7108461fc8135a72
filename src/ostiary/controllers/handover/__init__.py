"""What the gateway tells the leading controller about admission requests."""
