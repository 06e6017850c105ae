"""A file or folder for each format of data set, with its reader beside its writer."""
