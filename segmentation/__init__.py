"""Flame segmentation: models, training, prediction and scores."""
