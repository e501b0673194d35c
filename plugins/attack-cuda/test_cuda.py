"""The CUDA plugin as a user meets it. `make test-gpu` also runs the tests that need a GPU."""

import os

import pytest
from harness import NO_GPU, puflab, run

on_gpu = pytest.mark.skipif("PUFLAB_TEST_GPU" not in os.environ, reason="needs an NVIDIA GPU")


@pytest.fixture
def capture(tmp_path):
    def file(device, crps, seed=1):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.crp"
        puflab("capture", device, "--crps", crps, "--seed", seed, "-o", path)
        return path

    return file


def test_without_a_gpu_a_large_job_runs_on_the_cpu(capture):
    file = capture("arbiter", "600k")
    report = puflab("attack", file, "--model", "mope", "--time-limit", 0.2, env=NO_GPU)
    assert report["attacks_tried"] == ["mope"]


def test_without_a_gpu_asking_for_one_says_what_is_missing(capture):
    done = run("attack", capture("arbiter", 1000), "--model", "mope@cuda", env=NO_GPU)
    assert done.returncode == 3
    assert "mope@cuda" in done.stderr
    assert any(cause in done.stderr for cause in ("libcuda", "libnvrtc", "no CUDA-capable"))


@on_gpu
@pytest.mark.parametrize(
    "device, crps, model, winner",
    [
        ("xor:k=7,seed=2", "2.4M", "auto", "product@cuda"),
        ("xor:k=6,seed=2", "800k", "mope", "mope@cuda"),
        ("xor:k=3,n=200,seed=2", "300k", "product@cuda:k=3", "product@cuda"),
        ("xor:k=3,n=100,seed=2", "200k", "mope@cuda", "mope@cuda"),
        ("ipuf:up=4,down=4,seed=2", "400k", "splitting@cuda", "splitting@cuda"),
        ("xor:k=4,seed=2", "50k", "auto", "product"),
    ],
)
def test_the_exported_clone_predicts_fresh_crps(capture, tmp_path, device, crps, model, winner):
    clone = tmp_path / "clone.onnx"
    (target,) = puflab("attack", capture(device, crps), "--model", model, "-o", clone)["targets"]
    assert (target["model"], target["verdict"]) == (winner, "broken")
    (fresh,) = puflab("predict", clone, capture(device, "50k", seed=2))["targets"]
    assert fresh["accuracy"] == pytest.approx(target["accuracy"], abs=0.01)


@on_gpu
def test_mmope_learns_several_pufs_from_different_challenges(capture):
    files = [capture(f"xor:k=4,seed={seed}", "300k", seed) for seed in (1, 2, 3)]
    targets = puflab("attack", *files, "--model", "mope")["targets"]
    assert [(one["model"], one["verdict"]) for one in targets] == [("mope@cuda", "broken")] * 3


@on_gpu
def test_a_seed_repeats_an_attack_at_any_thread_count(capture, tmp_path):
    file = capture("xor:k=7,seed=2", "1M")
    for threads in (1, 4):
        puflab("attack", file, "--threads", threads, "-o", tmp_path / f"{threads}.onnx")
    assert (tmp_path / "1.onnx").read_bytes() == (tmp_path / "4.onnx").read_bytes()


@on_gpu
@pytest.mark.parametrize("memory", ["4G", "100M"])
def test_a_stopped_attack_resumes_to_the_same_clone(capture, tmp_path, memory):
    attack = ["attack", capture("xor:k=7,seed=2", "8M"), "--model", "mope", "--memory", memory]
    whole = puflab(*attack, "-o", tmp_path / "whole.onnx")
    assert (whole["targets"][0]["model"], whole["targets"][0]["verdict"]) == ("mope@cuda", "broken")
    assert (whole["windows"] > 1) == (memory == "100M")
    assert whole["targets"][0]["train_crps"] > 7_000_000
    attack += ["--checkpoint", tmp_path / "run"]
    assert puflab(*attack, "--time-limit", 0.01)["ending"] == "time-limit"
    puflab(*attack, "--time-limit", 100, "-o", tmp_path / "resumed.onnx")
    assert (tmp_path / "whole.onnx").read_bytes() == (tmp_path / "resumed.onnx").read_bytes()


@on_gpu
def test_assess_uses_the_gpu_for_its_large_trials(tmp_path):
    sizes = ["--min-crps", "2M", "--max-crps", "2M", "--results", tmp_path]
    (design,) = puflab("assess", "xor:k=7", *sizes)["designs"]
    assert design["crps_to_break"] == 2_000_000
    assert all("product@cuda" in trial.read_text() for trial in tmp_path.rglob("*.json"))


@on_gpu
def test_the_best_of_many_starts_on_noise_is_not_called_a_clone(capture):
    file = capture("xor:k=4,noise=100", "600k")
    for seed in range(1, 6):
        options = ["--model", "product@cuda:k=4,features=parity", "--attempts", 2, "--seed", seed]
        assert puflab("attack", file, *options)["targets"][0]["verdict"] == "not-broken"


@on_gpu
def test_a_network_too_large_for_the_gpu_stays_on_the_cpu(capture):
    file = capture("arbiter", "600k")
    report = puflab("attack", file, "--model", "mope:experts=64,tower=200", "--time-limit", 0.2)
    assert report["attacks_tried"] == ["mope"]
    assert "at most 128 units" in run("attack", file, "--model", "mope@cuda:tower=200").stderr
