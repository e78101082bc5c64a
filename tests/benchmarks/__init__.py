"""Times each public feature beside its fastest peer. Run: python -m tests.benchmarks [words]"""
