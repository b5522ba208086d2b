"""From video to boxes: whole frames, guided tiles, linking and output formats."""
