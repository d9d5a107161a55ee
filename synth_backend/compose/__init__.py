"""Recipes, and the stages that turn one into a labelled picture."""
