"""Every Python of the program imports this, through PYTHONPATH. It starts leakcov's hooks, and then steps aside.

Even Python 2 must be able to read it.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]

if sys.version_info >= (3, 9) and sys.platform == "linux":
    import importlib.util

    _spec = importlib.util.spec_from_file_location("_leakcov", os.path.join(os.path.dirname(_FOLDER), "__init__.py"))
    if _spec and _spec.loader and _spec.name not in sys.modules:
        sys.modules[_spec.name] = importlib.util.module_from_spec(_spec)
        _spec.loader.exec_module(sys.modules[_spec.name])
        importlib.import_module("_leakcov.start").start()

# The program's own sitecustomize is next on the path. Where there is none, `site` expects the ImportError.
_ours = sys.modules.pop("sitecustomize")  # Python 2 would empty a module that nothing refers to
__import__("sitecustomize")
