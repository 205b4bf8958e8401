"""Makes `python -m harness` work where leakcov is installed.

This folder has no __init__.py on purpose: any real package named `harness` is then found first.
"""

import runpy

runpy.run_module("leakcov", run_name="__main__")
