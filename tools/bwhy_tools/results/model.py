"""The base of every result."""

from pydantic import BaseModel, ConfigDict


class JsonModel(BaseModel):
    # A command pays only for the schemas that it uses.
    model_config = ConfigDict(defer_build=True)
