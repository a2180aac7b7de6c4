"""Exit statuses. 0 means done, and 1 that some function was not confirmed."""

import sys
from collections.abc import Callable

from codegen_ll.system.errors import InputError, missing_extra

BAD_INPUT, INTERRUPTED = 2, 130


def exit_status(command: Callable[[], int]) -> int:
    try:
        try:
            return command()
        except ModuleNotFoundError as error:
            raise missing_extra((error.name or "").partition(".")[0]) or error from None
    except (InputError, OSError) as error:
        print(f"codegen-ll: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
