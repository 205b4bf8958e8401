"""What a launcher starts in each rank. It is a script, so that it works from any folder."""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    package = Path(__file__).resolve().parents[1]
    sys.path[0] = str(package.parent)
    import_module(f"{package.name}.observe.inheritance").settle_in()
    if sys.argv[1] == "census":
        sys.exit(import_module(f"{package.name}.observe.census").answer(sys.argv[2:]))
    order = import_module(f"{package.name}.observe.order").Order.decode(sys.argv[1:])
    import_module(f"{package.name}.observe.wrapper").carry_out(order)
