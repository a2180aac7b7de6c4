"""The errors that a user can mend. The command line prints them and exits with status 2."""


class InputError(Exception):
    """Bad input or usage. The message names the cause."""


class CompileError(InputError):
    """Clang refused a C file. The message holds its diagnostics, with file and line."""

    @property
    def first_line(self) -> str:
        return next((line for line in str(self).splitlines() if "error:" in line), str(self))
