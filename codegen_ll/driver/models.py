"""The translators of `cc`, as the environment and the flags choose them."""

import os
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from codegen_ll.driver.settings import Settings, split_off_settings
from codegen_ll.system.errors import InputError

if TYPE_CHECKING:
    from codegen_ll.translation import Translator


class Models:
    """Loads each translator once, when it is first asked for."""

    def __init__(self) -> None:
        self._loaded: dict[Hashable, Translator] = {}

    def translator(self, settings: Settings) -> "Translator":
        from codegen_ll.translation import Translator

        model = os.environ.get("CODEGEN_LL_MODEL")
        listed = os.environ.get("CODEGEN_LL_LOWER_MODELS", "") if settings.step_down else ""
        lower = [*filter(None, listed.split(os.pathsep))]
        folders = [one and os.path.realpath(one) for one in (model, *lower)]
        key = (settings, os.environ.get("CODEGEN_LL_PRECISION"), *folders)
        if key not in self._loaded:
            self._loaded[key] = Translator(
                model, level=settings.level, step_down=settings.step_down, lower_models=lower
            )
        return self._loaded[key]

    def load_for(self, arguments: Sequence[str]) -> None:
        """Loads ahead for a command line. An error is left for the compilation to report."""
        with suppress(InputError, OSError, ImportError):
            self.translator(split_off_settings(arguments)[0])
