"""What people read: the HTML page, the workbook, metrics."""
