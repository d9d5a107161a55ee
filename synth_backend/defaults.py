"""The defaults and choices that signatures, help text and the panel share.

This module imports nothing, so help is quick. A table of presets, formats or models has its keys
listed here, and a test holds the two together. A .blend file stores a choice by its position, so
add new ones at the end.
"""

SEED = 0
WHOLE_JOB = (0, 1)  # as a shard

# render
FLAME_PRESETS = ("pool", "campfire", "vehicle", "window", "wildfire", "jet", "candle", "gas-burner")
VARIED_CLIPS = 48
FRAMES = 25
CLIP_SIZE = (512, 512)
GRID = 96
ENGINES = ("direct", "cycles")
ENGINE = "direct"
CLIP_BACKGROUNDS = ("black", "white")
CLIP_BACKGROUND = "black"

# paste
COUNT = 1000
BLENDS = ("physical", "add", "cut")
BLEND = "physical"
PLACEMENTS = ("random", "ospnet")
PLACEMENT = "random"
STILL_SECONDS = 10.0  # of a video that is made from one picture
GROWTH_SECONDS = 3.0

# inspect and export
REPORT_SAMPLES = 300
DATASET_FORMATS = ("coco", "coco-polygons", "yolo", "yolo-seg", "voc")
RUN_FORMATS = ("onnx",)

# pairs, train-refiner, refine and train-placer
RENDERED_PAIR_SIDE, REAL_PAIR_SIDE = 256, 512
METHODS = ("fgl", "lgc")
METHOD = "fgl"
REFINER_PRESETS = ("slim", "paper")
REFINER_PRESET = "slim"
PLACER_BATCH, PLACER_LEARNING_RATE = 16, 3e-3

# train, predict and evaluate
MODELS = ("unet", "fcn", "deeplabv3", "maskrcnn")
MODEL = "unet"
MINUTES = 15.0
MOST_LOADERS = 12
STILL_DETAIL, VIDEO_DETAIL = 2560, 0  # pixels along the longer side of the closest look
SPLITS = ("train", "val", "test")
MATCH_KEYS = ("id", "name")
THRESHOLD = 0.5
MIN_AREA = 0.0
HOLD = 5  # frames

# build-addon and demo
PLATFORMS = ("linux-x64", "windows-x64", "macos-arm64", "macos-x64")
PYTHONS = ("3.11", "3.13")
PYTHON = "3.11"
DEMO_FOLDER = "demo"
