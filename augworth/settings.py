"""The base of every typed section of the config."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    # Schemas are built on first use, because every job imports far more of them than it needs.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def spec(self, *without: str) -> dict[str, Any]:
        """The plain form that is hashed and stored.

        Keys set to None are left out, so a key added later with that default renames no result.
        """
        return self.model_dump(mode="json", exclude_none=True, exclude=set(without))
