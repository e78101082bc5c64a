"""Decision trees as arrays."""
