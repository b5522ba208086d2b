"""These modules hold the measurements of benchmarks/gpu.py."""
