"""Topics of a fixed corpus: the topic space, fuzzy c-means and the fish swarm."""
