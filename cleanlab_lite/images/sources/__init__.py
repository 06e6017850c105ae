"""Where bytes come from: files, archives and object storage."""
