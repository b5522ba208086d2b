"""The paper's section III-A: alignment, differences and recipes. Arrays in, arrays out."""
