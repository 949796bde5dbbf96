import os
import pickle
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from explorer.compat.quick_start import _TESTED, _remembered

pytestmark = pytest.mark.slow

QUICK = "from explorer.service import process_setup; process_setup.import_libraries()\n"


def python(code, **env):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | env)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("family", ["bert", "llama"])
def test_results_are_identical_and_the_compiler_stays_out(folder_of, family):
    work = (
        "import explorer, sys\n"
        f"run = explorer.load({str(folder_of(family))!r}).run('John gave the bag')\n"
        "print(run.logits().tolist(), run.attention(2, 1).weights.tolist())\n"
        "print('torch._dynamo' in sys.modules or 'sympy' in sys.modules)"
    )
    quick, ordinary = python(QUICK + work).splitlines(), python(work).splitlines()
    assert quick[0] == ordinary[0]
    is_tested = all(version(name).startswith(start) for name, start in _TESTED.items())
    assert (quick[1], ordinary[1]) == (str(not is_tested), "True")


def test_the_quick_start_is_for_the_pinned_versions():
    pins = (Path(__file__).parents[2] / "constraints.txt").read_text()
    assert all(f"\n{name}=={start}" in pins for name, start in _TESTED.items())


def test_the_compiler_still_loads_for_code_that_needs_it():
    code = (
        "import torch, transformers.masking_utils as masking\n"
        "with masking.TransformGetItemToIndex() as mode: print(type(mode).__module__)\n"
        "print(torch.compiler.disable.__module__)"
    )
    assert python(QUICK + code).split() == ["torch._dynamo._trace_wrapped_higher_order_op", "torch.compiler"]


def test_the_remembered_scan_is_made_again_after_an_edit_or_damage(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda _: tmp_path / "cache")
    source = tmp_path / "models" / "bert" / "modeling.py"
    source.parent.mkdir(parents=True)
    source.touch()
    scans = iter(range(9))

    def remembered():
        return _remembered(tmp_path / "models", lambda _: next(scans))

    assert [remembered(), remembered()] == [0, 0]
    os.utime(source, ns=(1, 1))
    assert [remembered(), remembered()] == [1, 1]
    (saved,) = (tmp_path / "cache").iterdir()
    saved.write_bytes(pickle.dumps("something")[:-3])
    assert remembered() == 2


def test_a_cache_that_cant_be_written_is_no_obstacle(tmp_path):
    (tmp_path / "file").touch()
    code = QUICK + "from transformers import BertConfig; print(BertConfig.model_type)"
    assert python(code, XDG_CACHE_HOME=str(tmp_path / "file")) == "bert\n"
