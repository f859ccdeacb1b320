"""Coverage-guided fuzzing of the targets in tests/fuzz. Start it with scripts/fuzz."""
