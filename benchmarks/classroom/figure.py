"""One line of the classroom's table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    most: float | None = None  # The target.

    def cells(self) -> dict[str, str]:
        target = ""
        if self.most is not None:
            target = f"{self._text(self.most)}, {'met' if self.value <= self.most else 'MISSED'}"
        return {"What": self.what, "Measured": self._text(self.value), "Target": target}

    def _text(self, value: float) -> str:
        return f"{float(f'{value:.3g}'):g}{' ' * self.unit.isalpha()}{self.unit}"
