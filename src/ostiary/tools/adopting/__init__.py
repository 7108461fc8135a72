"""`ostiary adopt`: the switch from Kyverno or Gatekeeper, and the way back."""
