import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from clipcut import Searcher
from clipcut.defaults import FAST_MODEL
from clipcut.demo.scenes import draw_scene
from clipcut.encoder import Encoder, devices, encoder_for, parse_model
from clipcut.errors import InputError
from clipcut.support.placement import Placement, placement
from helpers import error_of, run

pytestmark = pytest.mark.slow

device_for = devices.device_for.__wrapped__  # without its memory of earlier answers


def test_an_argument_comes_before_the_environment(monkeypatch):
    assert placement() == Placement("auto")
    monkeypatch.setenv("CLIPCUT_DEVICE", " CUDA:1")
    assert (placement(shard=3), placement("cpu")) == (Placement("cuda:1"), Placement("cpu"))
    with pytest.raises(InputError, match="no device 'gpu'"):
        placement("gpu")


def test_shards_spread_over_the_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(devices, "_try_out", lambda _: None)
    assert [device_for(placement(None, shard)).index for shard in range(4)] == [0, 1, 0, 1]
    assert device_for(placement("cuda:1", 2)).index == 1


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_a_gpu_that_counts_as_available_and_runs_nothing_gives_way_to_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert device_for(placement()).type == "cpu"
    assert "Cannot use cuda:0" in caplog.text


def test_an_ingest_on_a_missing_gpu_says_so_and_goes_on(scenes, tmp_path):
    done = run("ingest", scenes / "fog", "--model", FAST_MODEL, "--device", "cuda:63", cwd=tmp_path)
    assert done.stderr.count("Cannot use cuda:63") == 1
    assert len(Searcher.open(tmp_path / "clipcut.db").select().rows.keys) == 16
    assert "no device 'tpu'" in error_of("search", "fog", "--device", "tpu", cwd=tmp_path)


def test_the_two_towers_never_run_at_once_on_mps(monkeypatch):
    monkeypatch.setenv("CLIPCUT_EXPORT", "0")
    encoder, running, overlaps = Encoder(parse_model(FAST_MODEL), "", placement("cpu")), threading.Semaphore(), []

    def watched(*_):
        overlaps.append(not running.acquire(blocking=False))
        time.sleep(0.05)
        running.release()

    monkeypatch.setattr("clipcut.encoder.original.running.using", lambda _: devices.using(torch.device("mps")))
    pictures, texts = encoder.image_tower, encoder.text_tower
    hooks = [each.register_forward_pre_hook(watched) for each in (pictures._network._module, texts._network._module)]
    work = [lambda: pictures.encode([pictures.prepare(draw_scene("fog", 0))]), lambda: texts.encode(["fog"])] * 3
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda each: each(), work))
    for hook in hooks:
        hook.remove()
    assert overlaps == [False] * 6


@pytest.mark.skipif(not (torch.cuda.is_available() or torch.backends.mps.is_available()), reason="needs a GPU")
def test_a_gpu_gives_the_cpus_vectors():
    on_gpu, on_cpu = (encoder_for(parse_model(FAST_MODEL), placement(each)) for each in ("auto", "cpu"))
    pixels = [on_cpu.image_tower.prepare(draw_scene("fog", 0))]
    assert "float16" in on_gpu.image_tower.description
    assert np.vecdot(on_gpu.image_tower.encode(pixels), on_cpu.image_tower.encode(pixels)) > 0.995
    assert np.vecdot(on_gpu.text_tower.encode(["fog"]), on_cpu.text_tower.encode(["fog"])) > 0.999


FIRST_USE_BY_TWO_THREADS = """
import builtins, time
from concurrent.futures import ThreadPoolExecutor
from clipcut.encoder.exported.runtime import openvino

def slow_import(*arguments, usual=builtins.__import__):  # OpenVINO's set-up imports NumPy, so the threads meet in it
    time.sleep(0.05)
    return usual(*arguments)

builtins.__import__ = slow_import
tensor = openvino.Tensor(type=openvino.Type.u8, shape=[1])  # by keyword, or this call would set NumPy up
print(len(list(ThreadPoolExecutor(2).map(lambda _: tensor.data, range(2)))))
"""


def test_threads_that_first_use_openvino_at_once_do_not_deadlock():
    assert run(command=[sys.executable, "-c", FIRST_USE_BY_TWO_THREADS], timeout=30).stdout == "2\n"
