"""A setting is declared once: its check here, and its control on the page, come from one field."""

from collections.abc import Mapping
from typing import Any, Self

import pydantic
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from freqcore import InputError
from freqlab.server.memory import EVERYONE
from freqlab.server.store import is_upload


def control(kind: str, label: str, default: Any = None, **facts: Any) -> Any:
    """A field that templates/controls.html can draw.

    `facts` may hold its `low`, `high`, `step`, `unit`, `options`, `pattern` and `hint`;
    `uploads`, if an upload's token is an option too; `of`, the input that it describes and is
    forgotten with; and `formerly`, its name in older links.
    """
    low, high, pattern = map(facts.get, ("low", "high", "pattern"))
    facts |= {"kind": kind, "label": label, "default": "" if default is None else default}
    return Field(default, ge=low, le=high, pattern=pattern, json_schema_extra=facts)


def slider(label: str, default: float, low: float, high: float, step: float, **facts: Any) -> Any:
    return control("range", label, default, low=low, high=high, step=step, **facts)


def menu(label: str, options: Mapping[str, str], default: str | int = "", **facts: Any) -> Any:
    """The default is the first option unless given. An option named "" means None."""
    return control("menu", label, default or next(iter(options)) or None, options=options, **facts)


def switch(label: str) -> Any:
    return control("checkbox", label, False)


class Settings(BaseModel):
    """The controls that a view depends on."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_max_length=20_000)

    @classmethod
    def controls(cls) -> dict[str, Any]:
        return {name: field.json_schema_extra for name, field in cls.model_fields.items()}

    @classmethod
    def read(cls, given: Any) -> Self:
        """From JSON or a dict, with errors that name the control."""
        try:
            return (cls.model_validate_json if type(given) is bytes else cls.model_validate)(given)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            label = cls.controls()[str(first["loc"][0])]["label"] if first["loc"] else "JSON"
            why = "It is not in the expected form" if "pattern" in first["type"] else first["msg"]
            raise InputError(f"Check “{label}”. {why.removeprefix('Value error, ')}.") from None

    @classmethod
    def part_of(cls, settings: "Settings") -> Self:
        """Just this class's fields, as a cache key that other controls do not disturb."""
        return cls.model_construct(**{name: getattr(settings, name) for name in cls.model_fields})

    @property
    def uploads(self) -> list[str]:
        """The tokens that these settings name."""
        facts = self.controls()
        return [value for name, value in self if facts[name].get("uploads") and is_upload(value)]

    @property
    def owner(self) -> str:
        """Whose its results are."""
        return next(iter(self.uploads), EVERYONE)

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, given: Any) -> Any:
        is_dict = isinstance(given, dict)
        return {k: v for k, v in given.items() if v not in ("", None)} if is_dict else given

    @field_validator("*")
    @classmethod
    def _is_on_its_menu(cls, value: Any, field: ValidationInfo) -> Any:
        facts = cls.controls()[str(field.field_name)]
        listed = "options" not in facts or str(value) in facts["options"]
        if not (listed or (facts.get("uploads") and is_upload(value))):
            raise ValueError(f"Choose from {', '.join(filter(None, facts['options']))}")
        return value
