"""One module for each kind of project file. Each has `inspect(sources, draft)`."""
