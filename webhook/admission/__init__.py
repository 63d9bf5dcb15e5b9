"""Turns an object and the cached cluster into a verdict and the object to store."""
