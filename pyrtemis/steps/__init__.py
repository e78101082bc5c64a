"""What is learned from training rows and transforms the features."""
