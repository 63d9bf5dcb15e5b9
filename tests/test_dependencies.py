"""pyproject.toml declares every package that the code imports, and constraints.txt pins it."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
DISTRIBUTIONS = packages_distributions()
OUR_MODULES = {"webhook", "tests", "benchmarks", "release"}


def package_names(requirements):
    return {re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", each)[0]).lower() for each in requirements}


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "extras"), [("webhook", ["api"]), ("tests", ["api", "dev"]), ("benchmarks", ["api", "dev", "bench"])]
)
def test_every_import_is_declared(folder, extras):
    declared = package_names(PROJECT["dependencies"]).union(*(package_names(EXTRAS[extra]) for extra in extras))
    imported = {module: file for file in (ROOT / folder).rglob("*.py") for module in imported_by(file)}
    third_party = imported.keys() - sys.stdlib_module_names - OUR_MODULES
    undeclared = {
        module: str(imported[module].relative_to(ROOT))
        for module in third_party
        if not declared & package_names(DISTRIBUTIONS.get(module, [module]))
    }
    assert third_party
    assert undeclared == {}


def test_every_declared_package_is_pinned():
    declared = package_names(PROJECT["dependencies"]).union(*map(package_names, EXTRAS.values()))
    pinned = package_names(re.findall(r"^\S+==", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
    assert declared - pinned == {PROJECT["name"]}
