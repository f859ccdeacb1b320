"""Long load and injected faults, against the real programs and real mounts."""
