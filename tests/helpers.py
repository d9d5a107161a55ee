"""Comparisons that many tests share."""


def tree(folder):
    """The bytes of every file below a folder, by relative path."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def iou(a, b):
    return (a & b).sum() / (a | b).sum()
