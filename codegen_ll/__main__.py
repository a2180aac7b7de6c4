import sys

from codegen_ll.cli import main

sys.exit(main())
