"""What `ostiary controller` runs: generate, mutate existing objects, clean up and scan."""
