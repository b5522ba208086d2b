"""A result, and the folder of files and pictures that it is saved as."""
