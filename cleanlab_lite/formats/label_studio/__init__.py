"""Tasks for Label Studio, and the decisions in its exports."""
