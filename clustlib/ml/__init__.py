"""The methods as pyspark.ml estimators and models."""
