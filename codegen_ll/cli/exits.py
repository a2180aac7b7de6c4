"""Exit statuses. 0 means done, and 1 that some function was not confirmed."""

import sys
from collections.abc import Callable

from codegen_ll.errors import InputError

BAD_INPUT, INTERRUPTED = 2, 130


def exit_status(command: Callable[[], int]) -> int:
    try:
        return command()
    except (InputError, OSError) as error:
        print(f"codegen-ll: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
