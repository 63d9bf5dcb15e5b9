"""The namespace's ResourceQuotas, which refuse objects one at a time."""
