#!/usr/bin/env bash
# The GPU tests and benchmarks, for a machine with no network and no bpy.
#   benchmarks/gpu.sh fetch   on a connected machine: puts the one encoder they need in .gpu/
#   benchmarks/gpu.sh         on the GPU machine, with .gpu/ and flamesynth's dependencies
# Wheels that the machine lacks can travel in .gpu/wheels. DEVICE=cpu rehearses the script.
set -euo pipefail
cd "$(dirname "$0")/.."
export HF_HOME="$PWD/.gpu/models" HF_HUB_CACHE="$PWD/.gpu/models/hub" PYTHONUNBUFFERED=1
python=${PYTHON:-python3} device=${DEVICE:-cuda} encoder=mobilenetv3_large_100.ra_in1k

if [ "${1:-}" = fetch ]; then
    "$python" -c "import timm; timm.create_model('$encoder', pretrained=True)"
    exit
fi
if [ -d .gpu/wheels ]; then
    "$python" -m pip install --quiet --no-index --no-deps --upgrade --target .gpu/site .gpu/wheels/*.whl
fi
export HF_HUB_OFFLINE=1 PYTHONPATH="$PWD:$PWD/.gpu/site"
timeout 590 bash -ec "
    FLAMESYNTH_TEST_DEVICE=$device '$python' -m pytest -q tests/test_gpu.py
    '$python' -m benchmarks.speed refine predict train --device $device --encoder $encoder"
