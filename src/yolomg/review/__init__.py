"""`yolomg review`: a web page on which a person judges tracks."""
