"""From a dataset's label files to each video's checked labels: which file, which class and which frame."""
