"""What an update changed: compare archives, folders of loose files and snapshots."""
