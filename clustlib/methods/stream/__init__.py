"""Topics through time: affinity propagation over windows (CN104778280)."""
