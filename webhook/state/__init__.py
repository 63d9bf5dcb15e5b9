"""The state of a stored workload: what each gang wants, what it has, and whether it runs.

Nothing else decides that. The controllers build the state from their watches, and `status` builds it from lists.
"""
