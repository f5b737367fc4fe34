"""From raw text to term counts, vectors, duplicates and keywords."""
