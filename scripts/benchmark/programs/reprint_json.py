"""reprint_json.py DIR: parse each JSON file below the folder, and print it indented as a view is."""

import json
import os
import sys

for parent, _, names in os.walk(sys.argv[1]):
    for name in names:
        with open(f"{parent}/{name}", "rb") as file:
            sys.stdout.buffer.write(json.dumps(json.load(file), indent=2, ensure_ascii=False).encode())
