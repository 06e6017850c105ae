"""What becomes of each sample, given a report and a reviewer's decisions."""
