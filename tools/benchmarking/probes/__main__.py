"""Runs the probe that is named, on keywords in JSON, and prints its result on a line of its own."""

import json
import sys
from importlib import import_module

print(f"\nResult: {json.dumps(import_module(f'benchmarking.probes.{sys.argv[1]}').probe(**json.loads(sys.argv[2])))}")
