"""Read and write one table file."""
