import ast
import doctest
import importlib
import os
import pkgutil
import re
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

import sklas

ROOT = Path(__file__).parents[1]
# From the bottom up. A module may import its own layer and those below.
LAYERS = [
    {"_constraints", "_data", "_wrappers"},
    {"_signal", "_text"},
    {"nn", "prompts"},
    {"_training", "datasets"},
    {"_objectives"},
    {"_estimators", "preprocessing"},
    {"adaptation", "metrics", "model_selection", "online"},
    {"inspection"},
    {"_report"},
    {"_cli", "__init__", "__main__"},
]


def modules_after(code):
    probe = f"{code}\nimport sys; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", probe], text=True).split())


def test_import_loads_nothing_heavy():
    assert not modules_after("import sklas") & {"numpy", "torch", "sklearn", "mne"}


def test_fbcca_imports_no_text_library():
    loaded = modules_after(
        "import numpy, sklas; X = numpy.random.rand(2, 2, 128)\n"
        "sklas.FBCCA({'a': 8, 'b': 9}, sfreq=128).fit(X).predict(X)"
    )
    assert "torch" in loaded
    assert not loaded & {"transformers", "sentence_transformers", "huggingface_hub", "skorch"}


def test_imports_run_one_way():
    level = {name: number for number, layer in enumerate(LAYERS) for name in layer}
    for path in (ROOT / "sklas").rglob("*.py"):
        own = path.relative_to(ROOT).parts[1].removesuffix(".py")
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        for module in (node.module for node in nodes if isinstance(node, ast.ImportFrom)):
            library, _, rest = module.partition(".")
            if library == "sklas" and rest:
                assert level[rest.partition(".")[0]] <= level[own], (path, module)
            assert library != "skorch" or own == "_training", path
            assert library != "sklearn" or own not in ("nn", "_signal", "_text"), path


def test_docstring_examples():
    names = [
        m.name for m in pkgutil.walk_packages(sklas.__path__, "sklas.") if "__main__" not in m.name
    ]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


def test_readme_example():
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)[1]
    scope = {}
    exec(code, scope)
    assert scope["scores"].mean() > 0.6
    assert "11.5 Hz" in scope["clf"].classes_


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("examples/plot_*.py")), ids=lambda path: path.stem
)
@pytest.mark.filterwarnings("ignore:FigureCanvasAgg", "ignore:Only .* of the 65")
def test_gallery_example_draws(script, tmp_path, monkeypatch):
    import runpy

    import matplotlib.pyplot as plt

    plt.close("all")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))
    assert plt.get_fignums()


def test_a_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "sklas", source / "sklas", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    target = tmp_path / "installed"
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, source]
    subprocess.run(pip, check=True)
    assert (target / "sklas" / "py.typed").exists()
    # Without the site module, the editable install of the checkout is out of reach.
    paths = os.pathsep.join([str(target), *site.getsitepackages()])
    command = [sys.executable, "-S", target / "bin" / "sklas", "demo"]
    output = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, text=True
    )
    assert "simulated" in output
    for name in ("LaS, EEGNet", "CLS, EEGNet", "FBCSP-LDA", "LaS, harmonic"):
        assert float(re.search(rf"{name} +([\d.]+)", output)[1]) > 0.4
