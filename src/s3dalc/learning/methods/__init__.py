"""Each file or folder here is the method of that name. A helper's name starts with `_`."""
