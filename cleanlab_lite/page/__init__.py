"""report.html: one file that opens offline, for looking at findings and deciding on them."""
