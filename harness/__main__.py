import sys
from importlib import import_module
from pathlib import Path

package = Path(__file__).resolve().parent
if not __package__:  # run as a script, from any folder
    sys.path[0] = str(package.parent)

sys.exit(import_module(f"{__package__ or package.name}.cli.main").main())
