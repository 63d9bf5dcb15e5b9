"""Measures what Gangkeeper costs, through a real API server on loopback, beside Kueue and a Kopf handler."""
