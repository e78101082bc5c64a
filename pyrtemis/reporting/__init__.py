"""One document for a whole study."""
