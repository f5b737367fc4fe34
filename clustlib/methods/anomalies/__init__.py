"""Anomaly detection by entropy-seeded K-means with strikes (CN109522926), for tables and for text."""
