"""Read the settings, and say where a wrong one is."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from reviewdesk.errors import UsageError
from reviewdesk.settings.schema import Settings

PREFIX = "REVIEWDESK_"


class _WithEnvironment(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_nested_delimiter="__")

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[PydanticBaseSettingsSource, ...]:
        """The environment overrides the file."""
        return sources["env_settings"], sources["init_settings"]


def load_settings(path: Path) -> Settings:
    try:
        text = path.read_text("utf-8-sig")
        values: dict[str, Any] = tomllib.loads(text)
        return _WithEnvironment(**values)
    except (FileNotFoundError, NotADirectoryError):
        raise UsageError(
            f"{path} does not exist. Run `reviewdesk init` to start a project there, or name yours with --project."
        ) from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Mend that line; text needs quotes.") from None
    except SettingsError as error:
        raise UsageError(f'A {PREFIX} variable is wrong: {error}. Write lists as JSON: ["a", "b"].') from None
    except ValidationError as error:
        # A misspelt key also makes the right one missing, so unknown keys are reported first.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise UsageError(_explain(fault, path, text)) from None


def _explain(fault: ErrorDetails, path: Path, text: str) -> str:
    """The message for a fault. It never repeats the value, which may be a secret."""
    keys = [part for part in fault["loc"] if isinstance(part, str)]
    name, cause = ".".join(keys), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        cause = f"{name} is not a setting. Did you mean {_nearest(keys)}?"
    elif fault["type"] == "missing":
        cause = f"{name} is required. Add it."
    elif keys:
        cause = f"{name}: {cause[0].lower()}{cause[1:]}."
    else:
        keys, cause = [cause.partition(":")[0]], f"{cause}."
    variable = PREFIX + "__".join(keys).upper()
    if variable in os.environ:
        return f"{variable}: {cause}"
    line = _line_of(keys, text)
    return f"{path}, line {line}: {cause}" if line else f"{path}: {cause}"


def _line_of(keys: list[str], text: str) -> int | None:
    """The line that sets a key, or else the line of the nearest section that holds it."""
    end = None
    for key in keys:
        pattern = re.compile(rf"^[^#\n]*?\b{re.escape(key)}(?=\s*[=.\]])", re.MULTILINE)
        if found := pattern.search(text, text.rfind("\n", 0, end) + 1 if end else 0):
            end = found.end()
    return text.count("\n", 0, end) + 1 if end else None


def _names(model: type[BaseModel], prefix: str = "") -> list[str]:
    names = []
    for name, field in model.model_fields.items():
        names.append(prefix + name)
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                names += _names(kind, f"{prefix}{name}.")
    return names


def _nearest(keys: list[str]) -> str:
    """The most similar setting, in the same section if two are alike: the key may stand in the wrong one."""

    def likeness(name: str) -> tuple[float, bool]:
        *section, key = name.split(".")
        near = section == keys[:-1]
        return difflib.SequenceMatcher(None, keys[-1], key).ratio() + 0.2 * near, near

    return max(_names(Settings), key=likeness)
