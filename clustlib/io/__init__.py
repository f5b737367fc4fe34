"""Readers and the model format."""
