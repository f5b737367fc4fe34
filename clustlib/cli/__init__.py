"""Flags, progress and printing."""
