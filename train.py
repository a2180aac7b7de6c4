"""The same as `codegen-ll train`."""

import sys

from codegen_ll.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
