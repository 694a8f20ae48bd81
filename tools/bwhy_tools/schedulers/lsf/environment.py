"""The variables under which LSF's commands are run."""

LSF_ENV = {
    # Without it, a command retries for ever while the batch daemon is down.
    "LSB_NTRIES": "2",
    # A user's own column lists and time formats would replace the ones that we read.
    "LSB_BJOBS_FORMAT": None,
    "LSB_BHOSTS_FORMAT": None,
    "LSB_BQUEUES_FORMAT": None,
    "LSF_LSLOAD_FORMAT": None,
    "LSB_HMS_TIME_FORMAT": None,
    # These would hide or move the line with a probe's job id, without which it cannot be removed.
    "BSUB_QUIET": None,
    "BSUB_STDERR": None,
    "LSF_INTERACTIVE_STDERR": None,
}
