"""Find copies of a picture: propose pairs, align them, compare them, and group the matches."""
