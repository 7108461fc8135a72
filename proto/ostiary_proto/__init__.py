"""The wire protocol between Ostiary's processes."""
