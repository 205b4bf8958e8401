"""For `pip install -e`: gives the checkout's harness/ the name that it has once installed."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

if __name__ == "__main__":
    sys.exit(import_module("leakcov.cli.main").main())

spec = spec_from_file_location(__name__, Path(__file__).resolve().parents[2] / "harness/__init__.py")
assert spec and spec.loader
sys.modules[__name__] = module_from_spec(spec)
spec.loader.exec_module(sys.modules[__name__])
