"""One fit and one model per method: what runs in which pass."""
