"""Write the cleaned set in its source's own format and layout."""
