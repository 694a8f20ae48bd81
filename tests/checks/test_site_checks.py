"""Checks that a site adds as data."""

import pytest

from bwhy_tools.base.errors import BwhyError
from support.incident import Incident, feature

RULE = """
[[check]]
state = "running"
log = 'vault .* is sealed'
idle = true
summary = "the design vault is sealed {job}."
fix = "Run vault-login."
"""


def diagnosed(tmp_path, incident, rule=RULE, encoding="utf-8"):
    path = tmp_path / "checks.toml"
    path.write_bytes(rule.encode(encoding))
    return incident.diagnose(site_checks=[path])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_rule_names_the_cause_in_the_sites_words_and_offers_no_loss(tmp_path, encoding):
    incident = Incident().output("Vault orion is SEALED\n")
    found = diagnosed(tmp_path, incident, RULE.replace("\n", "\r\n"), encoding)
    assert (found.cause, found.fix) == ("site-rule", "Run vault-login.")
    assert found.summary == "Likely: the design vault is sealed {job}."
    assert "Vault orion is SEALED" in found.evidence[0].text
    assert not any(action.commands for action in found.actions)


@pytest.mark.parametrize(
    "incident",
    [
        Incident().output("vault orion is open\n"),
        Incident(cpu=3500).output("vault orion is sealed\n").process("R", "-", (3500, 3530)),
    ],
)
def test_every_condition_must_hold(tmp_path, incident):
    assert diagnosed(tmp_path, incident).cause != "site-rule"


def test_a_license_wait_still_comes_first(tmp_path):
    incident = Incident().output("vault orion is sealed\nWaiting for license Pro\n")
    found = diagnosed(tmp_path, incident.licenses(feature("Pro", 1, ["bo ws1"])))
    assert [found.cause, *(each.cause for each in found.also)] == ["license-wait", "site-rule"]


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        (RULE.replace(".*", "("), "check.0.log"),
        (RULE.replace("idle", "idel"), "idel"),
        ('[[check]]\nstate = "running"\nsummary = "a"\nfix = "b"', "needs a condition"),
    ],
)
def test_mistake_in_a_rule_is_named(tmp_path, rule, complaint):
    with pytest.raises(BwhyError, match=complaint):
        diagnosed(tmp_path, Incident(), rule)
