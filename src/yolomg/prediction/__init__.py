"""A source to results: `Detector`, `Stream`, and a job over many videos."""
