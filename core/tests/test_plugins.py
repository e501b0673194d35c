"""Plugins are found where the docs say, and a broken one stops nothing else."""

import os
import shutil

import pytest
from harness import BUILD, ROOT, compile_c, puflab, run


def coin(folder, *flags):
    source = ROOT / "core/tests/c/coin_attack.c"
    return compile_c(source, folder / "coin.so", "-shared", "-fPIC", *flags)


def names(listing):
    return {plugin["name"] for plugin in listing["plugins"]}


@pytest.fixture
def crps(tmp_path):
    puflab("capture", "arbiter", "--crps", 1000, "--seed", 1, "-o", tmp_path / "a.crp")
    return tmp_path / "a.crp"


def test_a_c_plugin_is_found_by_path_or_variable_and_runs(crps, tmp_path):
    plugin = coin(tmp_path)
    assert "coin" in names(puflab("plugins", env=os.environ | {"PUFLAB_PLUGIN_PATH": tmp_path}))
    (target,) = puflab("attack", crps, "--model", "coin", "--plugin", plugin)["targets"]
    assert (target["model"], target["verdict"]) == ("coin", "not-broken")


@pytest.mark.parametrize(
    "flags, runner",
    [([], "lr"), (["-DVOLUNTEERS"], "lr@mint"), (["-DVOLUNTEERS", "-DUNPLUGGED"], "lr")],
)
def test_a_stand_in_takes_what_it_volunteers_for_until_it_fails(crps, tmp_path, flags, runner):
    plugin = ["--plugin", coin(tmp_path, '-DNAME="lr@mint"', *flags)]
    report = puflab("attack", crps, "--model", "lr", "--attempts", 1, *plugin)
    assert report["attacks_tried"] == [runner]
    assert (report["targets"][0]["verdict"] == "broken") == (runner == "lr")
    assert "lr@mint" not in puflab("attack", crps, *plugin)["attacks_tried"]


def test_waking_a_stand_in_takes_nothing_from_the_time_limit(crps, tmp_path):
    plugin = coin(tmp_path, '-DNAME="mope@mint"', "-DWAKING_SECONDS=1")
    endless = ["--model", "mope:features=plain,patience=1e6", "--attempts", 1_000_000]
    report = puflab("attack", crps, *endless, "--time-limit", 0.5, "--plugin", plugin)
    assert report["ending"] == "time-limit"
    assert report["seconds"] > 1.5


def test_the_working_directory_is_never_searched(tmp_path):
    coin(tmp_path).rename(tmp_path / "libpuflab_coin.so")
    listing = puflab("plugins", cwd=tmp_path, env=os.environ | {"PUFLAB_PLUGIN_PATH": ":"})
    assert "coin" not in names(listing)
    assert listing["errors"] == []


def check_reported(plugin, reason):
    listing = puflab("plugins", "--plugin", plugin)
    (error,) = listing["errors"]
    assert error["path"] == str(plugin)
    assert reason in error["reason"]
    assert {"mope", "onnx"} <= names(listing)


@pytest.mark.parametrize(
    "flag, reason",
    [
        ("-DABI=99", "built for plugin ABI 99"),
        ("-DNO_ENTRY", "no symbol puflab_plugin_entry"),
        ("-DNO_TABLE", "no table"),
        ("-DNULL_FUNCTION", "step is null"),
    ],
)
def test_a_broken_plugin_is_reported(flag, reason, crps, tmp_path):
    check_reported(coin(tmp_path, flag), reason)
    assert reason in run("attack", crps, "--model", "coin", "--plugin", tmp_path).stderr


@pytest.mark.parametrize("length", [0, 10, 5000, 300_000])
def test_a_half_copied_plugin_is_reported(length, tmp_path):
    (tmp_path / "half.so").write_bytes((BUILD / "libpuflab_attack_mope.so").read_bytes()[:length])
    check_reported(tmp_path / "half.so", "cut short")


def test_a_failing_plugin_is_a_fault(crps, tmp_path):
    done = run("attack", crps, "--model", "coin", "--plugin", coin(tmp_path, "-DFAILS"))
    assert (done.returncode, done.stderr) == (3, "puflab: coin: out of coins\n")


def test_a_missing_runtime_is_named(crps, tmp_path):
    puflab("attack", crps, "-o", tmp_path / "m.onnx")
    alone = shutil.copy(BUILD / "libpuflab_model_onnx.so", tmp_path)
    done = run("predict", tmp_path / "m.onnx", crps, "--plugin", alone)
    assert done.returncode == 3
    assert "cannot load ONNX Runtime" in done.stderr
