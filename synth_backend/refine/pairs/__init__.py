"""The `pairs` command. Its sources and its files are in `synth_backend.pairs`."""
