"""How a library or dataset compares with real fire."""
