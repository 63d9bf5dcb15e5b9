"""What Gangkeeper costs, measured on loopback through a real API server, beside Kueue's webhook and a Kopf handler."""
