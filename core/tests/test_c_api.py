"""C programs against the built library."""

import re
import subprocess

from harness import BUILD, ROOT, compile_c

VALGRIND = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full", "--fair-sched=yes"]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done


def test_misuse_gives_errors_and_prints_nothing(tmp_path):
    done = run(compile_c(ROOT / "core/tests/c/misuse.c", tmp_path / "misuse"))
    assert done.stdout + done.stderr == ""


def test_the_example_clones_a_4_xor_puf(tmp_path):
    done = run(compile_c(ROOT / "examples/clone.c", tmp_path / "clone"), tmp_path / "m.onnx")
    assert float(re.fullmatch(r"broken: .* matches (.*)% .*\n", done.stdout)[1]) > 93


def test_the_example_is_clean_under_valgrind(tmp_path, monkeypatch):
    example = compile_c(ROOT / "examples/clone.c", tmp_path / "clone")
    # Valgrind emulates fused multiply-adds in software, so the wide paths would take minutes.
    monkeypatch.setenv("PUFLAB_SIMD", "portable")
    known = f"--suppressions={ROOT}/examples/valgrind.supp"
    done = run(*VALGRIND, known, example, tmp_path / "m.onnx", "arbiter:n=12", "crps=1000")
    assert done.stdout.startswith("broken")


def test_only_puflab_symbols_are_exported():
    symbols = run("nm", "--dynamic", "--defined-only", "-j", BUILD / "libpuflab.so").stdout.split()
    declared = re.findall(r"^int32_t (\w+)\(", (ROOT / "include/puflab.h").read_text(), re.M)
    assert sorted(symbols) == sorted(declared)
