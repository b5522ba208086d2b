"""Caches in object storage: published from a folder, and staged into one."""
