"""The `flamesynth` command. Each command imports what it needs when it runs, and makes one call."""
