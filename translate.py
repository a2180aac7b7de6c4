"""The same as `codegen-ll translate`."""

import sys

from codegen_ll.cli import main

if __name__ == "__main__":
    sys.exit(main(["translate", *sys.argv[1:]]))
