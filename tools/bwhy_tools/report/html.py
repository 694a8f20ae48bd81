"""What the HTML pages have in common."""

from bwhy_tools.base.masking import mask_secrets
from bwhy_tools.base.templates import environment
from bwhy_tools.base.wording import Wording, say
from bwhy_tools.report import TEMPLATES


def render(template: str, notice: str | None, wording: Wording, **values: object) -> str:
    pages = environment(TEMPLATES).overlay(autoescape=True, finalize=_masked)
    return pages.get_template(template).render(
        notice=notice,
        language=wording.language,
        label=wording.label,
        say=lambda key, **values: wording(say(key, **values)),
        **values,
    )


def _masked(value: object) -> object:
    """Every value passes here before it is escaped. What is markup already has passed before."""
    is_plain_text = isinstance(value, str) and not hasattr(value, "__html__")
    return mask_secrets(str(value)) if is_plain_text else value
