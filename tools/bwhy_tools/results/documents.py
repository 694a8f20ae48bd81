"""Passages of a site's documents."""

from pydantic import Field

from bwhy_tools.results.model import JsonModel


class Passage(JsonModel):
    path: str
    title: str
    text: str


class Passages(JsonModel):
    passages: list[Passage] = Field(description="The best first")
    notes: list[str] = Field(description="What was not searched")
