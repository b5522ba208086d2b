"""A source to results: `Detector`, `Stream`, and the job of `yolomg predict` over many videos."""
