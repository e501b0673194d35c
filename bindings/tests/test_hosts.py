"""What hosts do to a library: call it from many threads, and unload it."""

import os
import re

from installed import HERE, build, run


def test_sixteen_threads_of_random_calls(prefix):
    stress = build(prefix, HERE / "stress.c", "-pthread", "-g", "-fsanitize=address")
    output = run(stress, os.environ.get("PUFLAB_STRESS_SECONDS", 3))
    print(output)
    succeeded, failed, accepted = map(int, re.findall(r"\d+", output))
    assert succeeded > 1000 and failed > 1000 and accepted >= 16


def test_a_hundred_loads_and_unloads(prefix):
    run(prefix / "bin/puflab", "capture", "arbiter", "--crps", "5k", "-o", "a.crp")
    run(prefix / "bin/puflab", "attack", "a.crp", "--model", "lr", "-o", "a.onnx")
    reload = build(prefix, HERE / "reload.c", "-ldl", link=False)
    assert run(reload, prefix / "lib/libpuflab.so", "a.onnx") == "done\n"
