"""The built package works outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
from support import REPOSITORY, require, rows

PACKAGED = ("app", "flows", "schemas", "sources", "transforms", "warehouse")
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def from_wheel(source, tmp_path):
    subprocess.run([*PIP, "wheel", *OFFLINE, "-w", tmp_path / "dist", source], check=True)
    return next((tmp_path / "dist").glob("*.whl"))


def from_git(source, tmp_path):
    require(shutil.which("git"), "git is not installed")
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "Add all"]):
        subprocess.run(["git", *command], cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [from_wheel, from_git])
def test_the_demo_finds_its_planted_faults_once_installed(package, tmp_path):
    source = tmp_path / "source"
    for name in PACKAGED:
        shutil.copytree(REPOSITORY / name, source / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source)
    target = tmp_path / "installed"
    subprocess.run(
        [*PIP, "install", *OFFLINE, "--target", target, package(source, tmp_path)], check=True
    )
    shutil.rmtree(source)

    # A bare Python that sees our libraries, but not the link to the checkout.
    venv.create(tmp_path / "bare", symlinks=True)
    paths = os.pathsep.join([str(target), sysconfig.get_path("purelib")])
    demo = subprocess.run(
        [tmp_path / "bare/bin/python", target / "bin/rankhouse", "demo"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    assert demo.returncode == 0, demo.stderr
    assert "straggler" in demo.stdout
    assert (target / "rankhouse/py.typed").exists()
    assert rows(
        tmp_path / "rankhouse-data",
        "SELECT job, rank, cause FROM stragglers WHERE cause IN ('compute', 'host') "
        "AND job != 'demo-fops' ORDER BY ALL",
    ) == [("demo-llm", 2, "host"), ("demo-llm", 5, "compute")]
