"""The steps of `preprocess()`: each is learned from training rows, and replayed on others."""
