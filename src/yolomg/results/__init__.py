"""What a folder of results says: its summary, each video's record, and the verdicts of a review."""
