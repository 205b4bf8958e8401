"""What a launcher starts in each rank. It is a script, so that it works from any folder."""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    package = Path(__file__).resolve().parents[2]
    sys.path[0] = str(package.parent)
    import_module(f"{package.name}.record.wrapper.inheritance").settle_in()
    if sys.argv[1] == "preflight":
        sys.exit(import_module(f"{package.name}.record.launching.preflight").answer(sys.argv[2:]))
    order = import_module(f"{package.name}.record.wrapper.order").Order.decode(sys.argv[1:])
    import_module(f"{package.name}.record.wrapper.main").carry_out(order)
