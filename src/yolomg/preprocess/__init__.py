"""Planning and running the build of a cache, and checking labels against its maps."""
