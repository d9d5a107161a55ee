"""Machines unlike this one, as far as a stand-in or Linux can show them."""

import os
import shutil
import socketserver
import subprocess
import sys
import threading
import tomllib
import zipfile
from pathlib import Path

import cv2
import psutil
import pytest
import torch
from packaging.requirements import Requirement
from wheel.wheelfile import WheelFile

from blender_addon import build as extension
from synth_backend import kernels, parallel
from synth_backend.errors import InputError
from synth_backend.training import device as devices
from synth_backend.training.checkpoint import Clock, restore, write_checkpoint
from synth_backend.training.device import choose_device, inference_threads

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
BUILD = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_120", "compute_120"]


def python(code, **env):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def cards(monkeypatch):
    """Pretend to have CUDA cards of these compute capabilities."""

    def cards(*capabilities, build=BUILD):
        found = torch.device("cuda") if capabilities else None
        monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: found)
        monkeypatch.setattr(torch.accelerator, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: build)
        monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
        devices._warn_of_idle_card.cache_clear()

    return cards


@pytest.mark.parametrize(
    ("capabilities", "build", "chosen"),
    [
        ([(6, 1)], BUILD, "cpu"),
        ([(7, 0)], BUILD, "cpu"),
        ([(7, 5)], BUILD, "cuda:0"),
        ([(8, 9)], BUILD, "cuda:0"),
        ([(10, 0)], BUILD, "cpu"),
        ([(13, 0)], BUILD, "cuda:0"),
        ([(12, 0)], ["sm_50", "sm_90"], "cpu"),
        ([(6, 1), (8, 6)], BUILD, "cuda:1"),
        ([(9, 4)], ["gfx90a", "gfx942"], "cuda:0"),
    ],
)
def test_a_card_is_chosen_only_if_torch_has_kernels_for_it(
    cards, caplog, capabilities, build, chosen
):
    cards(*capabilities, build=build)
    assert str(choose_device()) == chosen
    assert ("Using the CPU" in caplog.text) == (chosen == "cpu")
    if chosen != "cuda:0":
        with pytest.raises(InputError, match="no kernels for the card cuda:0"):
            choose_device("cuda")


@pytest.mark.parametrize("driver", [None, "nvidia-smi.exe"])
def test_a_torch_without_cuda_beside_a_card_is_pointed_out(cards, caplog, monkeypatch, driver):
    cards()
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.setattr(shutil, "which", lambda _: driver)
    assert choose_device().type == "cpu" and ("pytorch.org" in caplog.text) == bool(driver)


def test_only_mps_is_kept_to_one_thread():
    assert [inference_threads(torch.device(d), 4) for d in ("cpu", "cuda", "mps")] == [4, 4, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's maps")
def test_a_restored_run_lets_go_of_its_checkpoint(tmp_path):
    network, path = torch.nn.Linear(2, 2), tmp_path / "checkpoint.safetensors"
    first, second = (torch.optim.AdamW(network.parameters(), fused=True) for _ in range(2))
    network(torch.ones(2)).sum().backward()
    first.step()
    write_checkpoint(path, network, [first], Clock(1))
    restore(path, network, [second])
    assert second.state[network.bias]["step"] == 1
    assert str(path) not in [each.path for each in psutil.Process().memory_maps()]


def failing(monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("synth_backend.placement.train.train_placer", fail)


@pytest.mark.parametrize(
    ("error", "ending"),
    [
        (torch.OutOfMemoryError("CUDA out of memory.\nTried 2 GiB"), ", or use --device cpu."),
        (RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"), ", or use --device cpu."),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), ", or use --device cpu."),
        (RuntimeError("DataLoader worker (pid 7) is killed by signal: Killed."), "."),
        (cv2.error("(-4:Insufficient memory) Failed to allocate 8 bytes"), "."),
        (MemoryError(), "."),
    ],
)
def test_a_lack_of_memory_names_the_options_that_help(
    refused, monkeypatch, tmp_path, error, ending
):
    failing(monkeypatch, error)
    said = refused("train-placer", tmp_path, "--out", tmp_path / "run")
    assert "memory; lower --batch" in said and "--grid" not in said and said.endswith(ending)


def test_torchs_own_words_for_a_full_cpu_are_known(refused, monkeypatch, tmp_path):
    with pytest.raises(RuntimeError) as full:
        torch.empty(1 << 60, dtype=torch.uint8)
    failing(monkeypatch, full.value)
    assert "lower --batch" in refused("train-placer", tmp_path, "--out", tmp_path / "run")


def test_other_errors_are_not_blamed_on_memory(run, monkeypatch, tmp_path):
    failing(monkeypatch, RuntimeError("CUDA error: an illegal memory access was encountered"))
    with pytest.raises(RuntimeError):
        run("train-placer", tmp_path, "--out", tmp_path / "run")


def test_only_the_command_line_changes_the_allocator(run, monkeypatch):
    calls = []

    class Libc:
        def mallopt(self, *given):
            calls.append(given)

    monkeypatch.setattr(parallel.platform, "libc_ver", lambda: ("glibc", "2.36"))
    monkeypatch.setattr(parallel.ctypes, "CDLL", lambda _: Libc())
    choose_device("cpu")
    assert list(parallel.parallel_map(abs, [-1], 1)) == [1] and not calls
    run("paste", "--help")
    assert calls


OFFLINE = """
import timm
from synth_backend.errors import InputError
from synth_backend.training.pretrained import downloading

for name in ("test_resnet.r160_in1k", "test_vit.r160_in1k"):
    try:
        with downloading(name) as cached:
            print(timm.create_model(name, pretrained=True, **cached).fc.bias[0].item())
    except InputError as error:
        print(error)
"""


def test_behind_a_proxy_that_refuses_cached_weights_load_and_others_get_advice(tmp_path):
    import timm
    from safetensors.torch import save_file

    weights = timm.create_model("test_resnet").state_dict()
    weights["fc.bias"].fill_(7)
    stored, revision = tmp_path / "models--timm--test_resnet.r160_in1k", "1" * 40
    for folder in ("refs", f"snapshots/{revision}"):
        (stored / folder).mkdir(parents=True)
    (stored / "refs/main").write_text(revision)
    save_file(weights, stored / "snapshots" / revision / "model.safetensors")

    class Proxy(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        address = "127.0.0.1:{1}".format(*proxy.server_address)
        env = {"HF_HUB_CACHE": str(tmp_path), "HF_ENDPOINT": f"https://{address}"}
        env |= {"https_proxy": f"http://{address}", "no_proxy": "", "HF_HUB_OFFLINE": "0"}
        loaded, advice = python(OFFLINE, **env).stdout.splitlines()
        proxy.shutdown()
    assert loaded == "7.0" and "could not be downloaded (ProxyError)" in advice


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    shutil.copy(kernels.__file__, tmp_path)
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import kernels"
    code += "; print(kernels.clamp(3.0, 0.0, 1.0))"
    done = python(
        code, **dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    )
    assert done.stdout == "1.0\n" and done.stderr.count("NUMBA_CACHE_DIR") == 1
    assert kernels.clamp.stats.cache_path


@pytest.mark.parametrize(
    ("system", "machine", "version", "wanted"),
    [
        ("linux", "x86_64", "3.11", {"bpy", "torch"}),
        ("linux", "aarch64", "3.11", {"torch"}),
        ("linux", "aarch64", "3.13", {"torch"}),
        ("win32", "AMD64", "3.13", {"bpy", "torch"}),
        ("darwin", "arm64", "3.13", {"bpy", "torch"}),
        ("darwin", "x86_64", "3.11", {"bpy"}),
        ("darwin", "x86_64", "3.13", set()),
    ],
)
def test_a_platform_asks_only_for_wheels_that_it_has(system, machine, version, wanted):
    there = {"sys_platform": system, "platform_machine": machine, "python_version": version}
    groups = (PROJECT["dependencies"], *PROJECT["optional-dependencies"].values())
    lines = [Requirement(line) for group in groups for line in group]
    names = {each.name for each in lines if not each.marker or each.marker.evaluate(there)}
    on_torch = {"lpips", "segmentation-models-pytorch", "timm", "torchvision"}
    assert names & {"bpy", "torch"} == wanted
    assert names & on_torch == (on_torch if "torch" in wanted else set())


def test_without_torch_a_network_says_so(refused, monkeypatch, tmp_path):
    failing(monkeypatch, ModuleNotFoundError(name="torch"))
    assert "needs torch" in refused("train-placer", tmp_path, "--out", tmp_path / "run")


def test_the_extension_has_the_projects_version_bounds():
    assert set(extension.REQUIREMENTS) <= set(PROJECT["dependencies"])


def test_the_zip_says_which_wheels_hold_gpl_code(monkeypatch, tmp_path):
    wheels = [tmp_path / f"{name}-1-py3-none-any.whl" for name in ("video", "plain")]
    for path, library in zip(wheels, ("libx264-3d1f.so.165", "libwebp.so.7"), strict=True):
        with WheelFile(path, "w") as wheel:
            wheel.writestr(f"{wheel.dist_info_path}/METADATA", "License-Expression: MIT\n")
            wheel.writestr(f"libs/{library}", "")
    monkeypatch.setattr(extension, "_download_wheels", lambda *_: wheels)
    with zipfile.ZipFile(extension.build_addon(tmp_path / "a.zip", "linux")) as archive:
        *_, video, plain, ours = archive.read("NOTICE").decode().splitlines()
        backend = zipfile.ZipFile(archive.open(f"wheels/{ours.split(':')[0]}"))
        (licence,) = (backend.read(name) for name in backend.namelist() if "LICENSE" in name)
    assert video.endswith(": MIT, with x264 (GPL)") and plain.endswith(": MIT")
    assert ours.endswith(": Apache-2.0") and b"Apache License" in licence
