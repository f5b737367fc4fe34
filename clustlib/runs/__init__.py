"""The run folder: what a job writes there, and the workbook and scores that are made from it."""
