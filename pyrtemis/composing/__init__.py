"""Learners that are made of other learners. They nest in any order."""
