"""The files of a cache, byte by byte."""
