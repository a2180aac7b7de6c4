"""The errors that a user can mend. The command line prints them and exits with status 2."""

from importlib.util import find_spec

EXTRAS = {
    "train": ("torch", "tokenizers", "tensorboardX"),
    "export": ("torch", "tokenizers", "onnx", "onnx_ir", "onnxscript"),
    "tasks": ("torch", "sklearn", "codebleu", "tree_sitter_cpp"),
    "minilm": ("torch", "transformers"),
}
"""The modules that each optional part of pyproject.toml brings."""


class InputError(Exception):
    """Bad input or usage. The message names the cause."""


class CompileError(InputError):
    """Clang refused a C file. The message holds its diagnostics, with file and line."""

    @property
    def is_past_a_limit(self) -> bool:
        return "error: more than " in self.first_line

    @property
    def first_line(self) -> str:
        return next((line for line in str(self).splitlines() if "error:" in line), str(self))


def missing_extra(module: str) -> InputError | None:
    extra = next((name for name, modules in EXTRAS.items() if module in modules), None)
    advice = f"this needs {module}, of the extra `{extra}`: pip install 'codegen_ll[{extra}]'"
    return InputError(advice) if extra else None


def require_extra(name: str) -> None:
    """Raises InputError if the extra is missing, so that a command fails before its work."""
    for module in EXTRAS[name]:
        if not find_spec(module) and (error := missing_extra(module)):
            raise error
