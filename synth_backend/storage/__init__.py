"""Files, pictures, videos, output folders and locks."""
