"""`flamesynth build-addon`: the extension's zip, with every wheel that it needs."""

import platform as host
import subprocess
import sys
import tempfile
import zipfile
from email import message_from_bytes
from importlib.metadata import distribution
from pathlib import Path

import tomli_w
from wheel.wheelfile import WheelFile

import synth_backend
from synth_backend.defaults import PYTHON
from synth_backend.errors import InputError, named, require_choice
from synth_backend.storage.sealed import SEAL, require_replaceable, write_sealed

# Blender's name for each platform, and the wheel tags that run on it.
PLATFORMS = {
    "linux-x64": ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux2014_x86_64"),
    "windows-x64": ("win_amd64",),
    "macos-arm64": ("macosx_14_0_arm64",),  # PyAV has none for macOS 13
    "macos-x64": ("macosx_13_0_x86_64",),
}
_SHORT_NAMES = {"linux": "linux-x64", "windows": "windows-x64", "macos": "macos-arm64"}
# The oldest NumPy that a Blender with this Python brings. Every wheel must accept it.
PYTHONS = {"3.11": "numpy==1.24.3", "3.13": "numpy==2.2.4"}
MAX_BYTES = 200_000_000  # what extensions.blender.org accepts

# With the bounds of pyproject.toml, which a test holds them to.
REQUIREMENTS = (
    "av>=17.1",
    "cachetools>=5",
    "filelock>=3.13",
    "loky>=3.7.0",
    "numba>=0.61",
    "opencv-python-headless>=4.10.0.84,<5",
    "openexr>=3.5",
    "pillow>=11.3",
    "pillow-heif>=0.18",
    "psutil>=6",
    "pycocotools>=2.0.10",
    "pyyaml>=6",
    "tomli-w>=1",
    "tqdm>=4.66",
)
# None of these imports torch. The `flamesynth` package stays out: the extension has that name.
_BACKEND_PARTS = (
    "*.py",
    *(f"{part}/**/*.py" for part in ("compose", "datasets", "flames", "storage")),
)
_MANIFEST = "blender_manifest.toml"
_SIGNATURE = b"in_scene.py"  # a zip holds its files' names as they are
_NOTICE = """\
This extension is under GPL-3.0-or-later; see LICENSE. The packages in wheels/ keep their own
licences, whose texts are inside each wheel.

The wheels of av and pillow_heif hold libraries that their own licence does not cover: x264 and
x265, under the GPL, and FFmpeg, libheif and libde265, under the LGPL. OpenCV's holds FFmpeg too.
If you pass this zip on, you must offer their source code. The wheels are built from:

    https://github.com/PyAV-Org/pyav-ffmpeg
    https://github.com/bigcat88/pillow_heif
    https://github.com/opencv/opencv-python

"""


def build_addon(out: Path | str, platform: str | None = None, python: str = PYTHON) -> Path:
    """Write the zip to `out`, and return it. It downloads wheels, for this machine by default."""
    out = Path(out)
    platform = _SHORT_NAMES.get(platform or "", platform) or _this_platform()
    require_choice(named("platform"), platform, PLATFORMS)
    require_choice(named("python"), python, PYTHONS)
    if out.suffix.lower() != ".zip" or out.is_dir():
        raise InputError(f"{named('out')} is {out}; give a file name that ends in .zip.")
    require_replaceable(out, _SIGNATURE)
    package = Path(__file__).parent
    with tempfile.TemporaryDirectory(prefix="flamesynth-") as scratch:
        partial = Path(scratch) / out.name
        wheels = [*_download_wheels(Path(scratch), platform, python), _backend_wheel(Path(scratch))]
        with zipfile.ZipFile(partial, "w") as archive:
            archive.comment = SEAL.encode()
            archive.writestr(_MANIFEST, _manifest(platform, python, wheels))
            archive.writestr("NOTICE", _NOTICE + "".join(map(_licence_line, wheels)))
            for path in [package / "LICENSE", *sorted(package.glob("*.py"))]:
                if path.name != Path(__file__).name:
                    archive.write(path, path.name, zipfile.ZIP_DEFLATED)
            for wheel in wheels:
                archive.write(wheel, f"wheels/{wheel.name}")
        if partial.stat().st_size > MAX_BYTES:
            raise InputError(f"the wheels for {platform} now exceed {MAX_BYTES:,} bytes.")
        write_sealed(out, partial.read_bytes(), _SIGNATURE)
    return out


def _this_platform() -> str:
    system = {"Darwin": "macos"}.get(host.system(), host.system().lower())
    return f"{system}-{'x64' if host.machine().lower() in ('x86_64', 'amd64') else 'arm64'}"


def _manifest(platform: str, python: str, wheels: list[Path]) -> str:
    return tomli_w.dumps(
        {
            "schema_version": "1.0.0",
            "id": "flamesynth",
            "name": "flamesynth",
            "version": synth_backend.__version__,
            "tagline": "Simulate fire and render it with exact masks",
            "maintainer": "flamesynth maintainers",
            "type": "add-on",
            "tags": ["Render", "Physics"],
            "license": ["SPDX:GPL-3.0-or-later"],
            "blender_version_min": "4.2.0",
            **({"blender_version_max": "5.1.0"} if python == "3.11" else {}),
            "platforms": [platform],
            "wheels": [f"./wheels/{wheel.name}" for wheel in wheels],
            "permissions": {"files": "Read photographs, write flame clips and datasets"},
        }
    )


def _licence_line(path: Path) -> str:
    """A wheel's name, the licence that it declares, and the GPL encoders in it."""
    with WheelFile(path) as wheel:
        about = message_from_bytes(wheel.read(f"{wheel.dist_info_path}/METADATA"))
        files = " ".join(wheel.namelist())
    classes = [c.split(" :: ")[-1] for c in about.get_all("Classifier", []) if "License ::" in c]
    declared = about["License-Expression"] or about["License"] or " or ".join(classes)
    encoders = "".join(f", with {name} (GPL)" for name in ("x264", "x265") if f"lib{name}" in files)
    return f"{path.name}: {(declared or 'see the wheel').splitlines()[0]}{encoders}\n"


def _download_wheels(folder: Path, platform: str, python: str) -> list[Path]:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    command += [f"--dest={folder}", f"--python-version={python}"]
    command += [f"--platform={tag}" for tag in PLATFORMS[platform]]
    result = subprocess.run(
        [*command, PYTHONS[python], *REQUIREMENTS], capture_output=True, text=True, check=False
    )
    if result.returncode:
        reason = result.stderr.strip().rpartition("\n")[2]
        raise InputError(f"pip could not download the wheels for {platform}: {reason}")
    return sorted(path for path in folder.glob("*.whl") if not path.name.startswith("numpy-"))


def _backend_wheel(folder: Path) -> Path:
    """The installed backend's own files, as a wheel."""
    source, version = Path(synth_backend.__file__).parent, synth_backend.__version__
    path = folder / f"flamesynth_backend-{version}-py3-none-any.whl"
    about = f"Name: flamesynth-backend\nVersion: {version}\nLicense: Apache-2.0\n"
    with WheelFile(path, "w") as wheel:
        for part in _BACKEND_PARTS:
            for module in sorted(source.glob(part)):
                wheel.write(str(module), module.relative_to(source.parent).as_posix())
        wheel.writestr(f"{wheel.dist_info_path}/METADATA", f"Metadata-Version: 2.1\n{about}")
        licence = distribution("flamesynth").read_text("licenses/LICENSE")
        wheel.writestr(f"{wheel.dist_info_path}/licenses/LICENSE", licence or "")
        tags = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        wheel.writestr(f"{wheel.dist_info_path}/WHEEL", tags)
    return path
