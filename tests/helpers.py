"""Small tools that many tests share."""

import json

from synth_backend.storage.videos import video_writer

TINY = {
    "encoder": "mobilenetv3_large_100.ra_in1k",
    "tune_encoder": True,
    "crop": 64,
    "view": 128,
    "batch": 8,
    "device": "cpu",
}


def tree(folder):
    """The bytes of every file below a folder, by relative path."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def manifest(folder):
    return [json.loads(line) for line in (folder / "manifest.jsonl").read_text().splitlines()]


def write_video(path, frames, rate=25):
    with video_writer(path, rate) as add:
        for frame in frames:
            add(frame)
    return path
