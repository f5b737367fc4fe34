"""Where work runs and where files lie: blocks, in this process or on Spark, and files, local or Hadoop's."""
