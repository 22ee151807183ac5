"""Settings that check themselves, whether they come from code, a checkpoint or a command."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from freqcore.errors import InputError


class Checked(BaseModel):
    """Frozen, typed fields. Text such as "64" or "false" is taken for what it says."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            place = f"{first['loc'][0]} cannot be {first['input']!r}. " if first["loc"] else ""
            raise InputError(f"{place}{cause}.") from error

    def changed(self, **fields: Any) -> Self:
        return type(self)(**dict(self) | fields)

    def plain(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
