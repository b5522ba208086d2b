"""Results to files: the table of formats, and a folder that survives a kill and never loses an edit."""
