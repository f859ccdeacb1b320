"""The judges in ../shared/tools, which share no code with pakfs, and the real assets beside them.

    assert container_problems(tmp_path / "Mod_P.utoc") == []

Without ../shared each of these skips the test, so call it after the checks that need nothing.
"""

import functools
import importlib.util
import sys
from unittest import mock

from tests.helpers.corpus import CORPUS
from tests.helpers.needs import missing


def shared(name):
    """Return a path under ../shared, such as `assets/containers`."""
    path = CORPUS.parent / name
    return path if path.exists() else missing(f"../shared/{name}")


@functools.cache
def judge(name):
    """Return ../shared/tools/NAME.py as a module."""
    spec = importlib.util.spec_from_file_location(name, shared(f"tools/{name}.py"))
    module = importlib.util.module_from_spec(spec)
    try:
        with mock.patch.object(sys, "dont_write_bytecode", True):  # ../shared is only read
            spec.loader.exec_module(module)
    except ModuleNotFoundError as error:
        missing(f"the package {error.name}")
    return module


def container_problems(utoc, **options):
    """Return a sentence for each thing that the engine's packer would have done otherwise."""
    return judge("check_container").problems(utoc, **options)


def store_entries(utoc):
    """Return {package id: {"imported_packages": [...], ...}} from a container's header."""
    return judge("check_container").store_entries(utoc)
