"""Reading and writing images, videos, labels and output folders."""
