"""What the project's dependencies resolve to on platforms that the tests do not run on."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement


@pytest.mark.parametrize(
    ("platform", "machine", "has_wheel"),
    [
        ("darwin", "x86_64", False),
        ("win32", "x86", False),
        ("darwin", "arm64", True),
        ("linux", "x86_64", True),
    ],
)
def test_cryptography_is_capped_where_it_has_no_wheel(platform, machine, has_wheel):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    here = {"sys_platform": platform, "platform_machine": machine}
    allows = [
        "49.0" in requirement.specifier
        for requirement in map(Requirement, project["dependencies"])
        if requirement.name == "cryptography"
        and (not requirement.marker or requirement.marker.evaluate(here))
    ]
    assert all(allows) == has_wheel
