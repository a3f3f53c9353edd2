"""The five published methods, composed of the parts in `method` and `transforms`."""
