"""`gangkeeper doctor`: what is wrong with an installation, and with the cluster around it.

Each check yields findings whose `field` is the subject. An error is a problem, and a warning says what was skipped.
"""
