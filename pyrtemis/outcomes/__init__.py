"""The kinds of outcome, their predictions, and the cases that carry them."""
