"""Results as text for people and models."""

from pathlib import Path

TEMPLATES = Path(__file__).with_name("templates")
