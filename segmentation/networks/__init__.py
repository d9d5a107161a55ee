"""The four architectures, one to a file, behind `interface.Network`."""
