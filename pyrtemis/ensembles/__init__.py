"""Learners that combine a library of others, by how each does on rows that it did not see."""
