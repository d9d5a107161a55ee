"""Runs one JSON job in a Blender of its own: `python -m blender_addon.worker JOB.json`."""

import json
import os
import sys
from pathlib import Path

from synth_backend.flames.render import ClipJob, render_clip
from synth_backend.flames.spec import FlameSpec
from synth_backend.parallel import exit_with_parent

from .studio import draw_with_cycles


def main() -> None:
    exit_with_parent(os.getppid())
    path = Path(sys.argv[-1])
    request = json.loads(path.read_bytes())
    fields = request["job"]
    job = ClipJob(**{**fields, "spec": FlameSpec(**fields["spec"]), "size": tuple(fields["size"])})
    render_clip(
        job, Path(request["folder"]), lambda fire: draw_with_cycles(fire, job.frames, path.parent)
    )


if __name__ == "__main__":
    main()
