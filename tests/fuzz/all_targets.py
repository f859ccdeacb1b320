"""Every fuzz target by its name, for scripts/fuzz and the seeded tests."""

from tests.fuzz import (
    archive_targets,
    code_targets,
    container_targets,
    json_targets,
    media_targets,
    mesh_targets,
    package_targets,
    texture_targets,
)

_MODULES = (
    archive_targets,
    container_targets,
    package_targets,
    json_targets,
    code_targets,
    texture_targets,
    media_targets,
    mesh_targets,
)
TARGETS = {target.run.__name__: target for module in _MODULES for target in module.TARGETS}
