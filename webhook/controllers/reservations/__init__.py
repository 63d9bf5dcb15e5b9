"""Limits the time for which a gang that does not start holds room. rules.py decides, and groups.py applies that."""
