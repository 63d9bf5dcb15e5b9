"""The HTTPS webhook."""
