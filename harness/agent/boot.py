"""The probe has every Python of the program run this as it starts. It loads the agent under a name of its own."""

import importlib.util
import os
import sys

_spec = importlib.util.spec_from_file_location("_leakcov", os.path.join(os.path.dirname(__file__), "__init__.py"))
if _spec and _spec.loader and _spec.name not in sys.modules:
    sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[_spec.name])
    importlib.import_module("_leakcov.start").start()
