"""Training pairs: a fire pasted with no light, and the same picture with it."""
