"""A stream's folder, and what one call does to it."""
