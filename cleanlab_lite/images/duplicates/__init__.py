"""Find duplicate images: propose pairs, align them, compare them, and group the matches.

Thresholds that are called tuned were set together, on the planted edits of docs/benchmarks.md,
"Duplicates". None has been measured alone. Looser ones find more edits, and more false matches.
"""
