"""The pieces of base R that translated scripts need."""
