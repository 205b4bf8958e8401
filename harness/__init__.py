"""leakcov. These modules are internal: the public interface is the command line and the files.

The package is `harness` in a checkout and `leakcov` once installed, so its imports are relative.
"""

__version__ = "0.2.0"
