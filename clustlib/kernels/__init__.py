"""The mathematics, on NumPy and SciPy arrays. Never imports Spark."""
