"""What a scan found: the schema, the summary and the kinds of issue. Imports no torch."""
