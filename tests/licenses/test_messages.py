"""What tools print about licenses, as their users have published it."""

import re
import tomllib

import pytest

from bwhy_tools.base.bundled import DATA
from bwhy_tools.licenses.messages import Messages

LINES = [
    ("Licensed number of users already reached for VCSRuntime_Net.", "denied", "VCSRuntime_Net"),
    ("Feature VCSCompiler_Net does not exist in the license file", "denied", "VCSCompiler_Net"),
    ("Information: Started queuing for feature 'HDL-Compiler'.", "waiting", "HDL-Compiler"),
    ("Error: All 'DC-Expert' licenses are in use. (SEC-50)", "denied", "DC-Expert"),
    ("Fatal: Design Compiler is not enabled. (DCSH-1)", "denied", None),
    ("xmsim: *F,NOLICN: Unable to checkout license for the simulation.", "denied", None),
    ("ERROR (LMF-02005): License call failed for feature Virtuoso_XL,", "denied", "Virtuoso_XL"),
    ("[10:53:23.465105] Periodic Lic check successful", "benign", None),
    ("// ERROR: The following products could not be licensed sufficiently:", "denied", None),
    ("License server does not support this feature (msimhdlsim)", "unusable", "msimhdlsim"),
    ("ERROR: A valid license was not found for feature 'Synthesis'", "denied", "Synthesis"),
    ('"standard" license request queued for the License Server on lic01.', "waiting", "standard"),
    ("GurobiError: Overage for too long, 4 active sessions", "denied", None),
    ("Error: could not communicate with the license server", "unreachable", None),
    ("The license file /tools/lic.dat does not exist", "unusable", None),
    ("License error: the host id does not match", "unusable", None),
    ("Check-out request for 'Router' with wait option succeeded", "acquired", None),
    ("Attempting to get a license for feature 'Synthesis'", "benign", "Synthesis"),
    ("Total time in queue: 30 seconds.", "waiting", None),
    ("Checkout exceeds MAX specified in options file.", "denied", None),
    ("Maximum number of users for Statistics_Toolbox reached.", "denied", "Statistics_Toolbox"),
    ("1 copy of ccmppower checked out from 1999@lic01", "acquired", "ccmppower"),
    ("Capability Fluent Solver does not exist in the ANSYS licensing pool.", "unusable", None),
]


@pytest.mark.parametrize(("line", "meaning", "feature"), LINES)
def test_line_gives_its_meaning_and_feature(line, meaning, feature):
    statement = Messages().read(line)
    assert (statement.meaning.value, statement.features) == (meaning, [feature] if feature else [])


def test_every_bundled_message_has_a_line():
    bundled = tomllib.loads((DATA / "license_messages.toml").read_text(encoding="utf-8"))
    tools = tomllib.loads((DATA / "failures/tools.toml").read_text(encoding="utf-8"))["tool"]
    for message in bundled["message"] + [
        each for tool in tools for each in tool.get("license", [])
    ]:
        assert any(re.search(message["pattern"], line, re.I) for line, *_ in LINES), message
