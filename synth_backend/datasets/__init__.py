"""Labelled pictures: annotations, the dataset record, splits, and other tools' formats."""
