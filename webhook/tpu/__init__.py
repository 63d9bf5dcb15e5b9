"""Recognising TPU pods, slice shapes and parallel containers."""
