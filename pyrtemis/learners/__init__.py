"""The learners: one file each, holding its options, its fit and its prediction."""
