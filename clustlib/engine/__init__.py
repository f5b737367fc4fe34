"""The only code that touches the SparkContext or the JVM."""
