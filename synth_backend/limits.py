"""The sizes past which a job is refused. This module imports nothing, so the panel can use it."""

MAX_SEED = 2**31 - 1
MIN_GRID, MAX_GRID = 24, 256  # cells along the longest side
MAX_CLIPS = MAX_FRAMES = 99_999
MAX_SAMPLES = 10_000_000
MAX_SECONDS = 24 * 3600  # of a pasted video
MIN_SIDE, MAX_CLIP_SIDE, MAX_SAMPLE_SIDE = 16, 4096, 8192  # pixels
MAX_PIXELS = 120_000_000  # in an image or a video frame that is read
MAX_WORKERS = 1024
