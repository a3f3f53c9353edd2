"""Send results, with one module for each kind of destination."""
