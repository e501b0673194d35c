"""What was built against the first release keeps working."""

import shutil
import subprocess

import abi
import header
import pytest
from installed import ROOT, build, run


def differences(include, scratch):
    abi.describe(include, scratch / "now.abi")
    command = ["abidiff", "--no-added-syms", abi.BASELINE / "puflab.abi", scratch / "now.abi"]
    done = subprocess.run(command, capture_output=True, text=True)
    return done.stdout + done.stderr if done.returncode else ""


def test_the_abi_has_only_grown(tmp_path):
    assert differences(ROOT / "include", tmp_path) == ""
    for name in abi.HEADERS:
        first, now = (header.constants(at / name) for at in (abi.BASELINE, ROOT / "include"))
        assert first and first.items() <= now.items()


@pytest.mark.parametrize(
    "name, old, new, culprit",
    [
        ("puflab.h", "int32_t timeout_ms", "int64_t timeout_ms", "puflab_job_wait"),
        ("puflab.h", "puflab_job_poll", "puflab_job_peek", "puflab_job_poll"),
        ("puflab_plugin.h", "} PuflabAttack;", "  int more;\n} PuflabAttack;", "PuflabAttack"),
    ],
)
def test_a_break_is_noticed(tmp_path, name, old, new, culprit):
    include = shutil.copytree(ROOT / "include", tmp_path / "include")
    (include / name).write_text((include / name).read_text().replace(old, new))
    assert culprit in differences(include, tmp_path)


def test_the_first_releases_program_and_plugin_run(prefix):
    build(prefix, abi.BASELINE / "plugin.c", "-shared", "-fPIC", link=False)
    assert run(build(prefix, abi.BASELINE / "program.c")) == "done\n"
