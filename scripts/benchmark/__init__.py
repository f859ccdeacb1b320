"""Time pakfs against its peers; `scripts/bench --help` says how."""
