"""Made-up logs in the syntax of the tools that have a profile."""

from typing import NamedTuple


def work(lines):
    return "".join(f"block {number} is placed\n" for number in range(lines))


class ToolLog(NamedTuple):
    id: str
    banner: str
    error: str
    message_id: str | None
    clean: str
    closing: str | None = None  # after errors, where that is not its clean ending

    @property
    def passing(self):
        return f"{self.banner}\n{work(30)}{self.clean}\n"

    def failing(self, between):
        later = self.error.replace("alu", "fpu")
        return f"{self.banner}\n{self.error}\n{between}{later}\n{self.closing or self.clean}\n"


TOOLS = [
    ToolLog(*fields)
    for fields in (
        (
            "vcs",
            "Chronologic VCS (TM)",
            "Error-[URMI] Unresolved alu",
            "URMI",
            "CPU time: 1 seconds to compile + 2 seconds to link",
            "2 errors",
        ),
        (
            "xcelium",
            "xrun(64): 24.03",
            "xmelab: *E,CUVMUR (./a.v,3|9): no alu",
            "CUVMUR",
            "TOOL:\txrun 24.03: Exiting on Jan 1",
        ),
        (
            "questa",
            "# vsim top\n# Loading work.top",
            "# ** Error: (vsim-3033) no alu",
            "vsim-3033",
            "# Errors: 0, Warnings: 1",
            "# Errors: 2, Warnings: 1",
        ),
        (
            "verilator",
            "- V e r i l a t i o n",
            "%Error-PINMISSING: a.v:3:1: alu",
            "PINMISSING",
            "- a.v:9: Verilog $finish",
            "%Error: Exiting due to 2 error(s)",
        ),
        (
            "spectre",
            "Spectre (R) Circuit Simulator",
            "    ERROR (SFE-23): alu is odd",
            "SFE-23",
            "spectre completes with 0 errors, 1 warning",
            "spectre completes with 2 errors\nspectre terminated prematurely due to fatal error.",
        ),
        (
            "hspice",
            " ****** HSPICE -- 2023",
            " **error** alu has no nodes",
            None,
            "  ***** job concluded",
            "  ***** job aborted",
        ),
        (
            "dc",
            "Design Compiler (R)",
            "Error: Can't find design 'alu'. (UID-109)",
            "UID-109",
            "Thank you...",
        ),
        (
            "primetime",
            "PrimeTime (R)",
            "Error: Nothing matched for alu (SEL-005)",
            "SEL-005",
            "Diagnostics summary: 1 warning\nThank you for using pt_shell!",
            "Diagnostics summary: 2 errors\nThank you for using pt_shell!",
        ),
        (
            "icc2",
            "IC Compiler II (TM)",
            "Error: alu is unplaced (PLACE-1)",
            "PLACE-1",
            "Thank you for using IC Compiler II.",
        ),
        (
            "genus",
            "Genus(TM) Synthesis Solution",
            "Error   : No alu. [CDFG-210] [elaborate]",
            "CDFG-210",
            "Normal exit.",
        ),
        (
            "innovus",
            "Innovus(TM) Implementation System",
            "**ERROR: (IMPLF-53): alu has no layer",
            "IMPLF-53",
            '*** Message Summary: 3 warning(s), 0 error(s)\n--- Ending "Innovus"',
            '*** Message Summary: 3 warning(s), 2 error(s)\n--- Ending "Innovus"',
        ),
        (
            "calibre",
            "//  Calibre v2023.1",
            "ERROR: alu is not in the layout",
            None,
            "--- CALIBRE::DRC-H COMPLETED",
        ),
        (
            "assura",
            "Assura (tm)",
            "*ERROR* alu is empty",
            None,
            "***** Assura terminated normally",
            "***** aveng terminated abnormally",
        ),
        (
            "vivado",
            "****** Vivado v2023.1",
            "ERROR: [Synth 8-439] no alu",
            "Synth 8-439",
            "INFO: [Common 17-206] Exiting Vivado at noon",
        ),
        (
            "quartus",
            "Info: Running Quartus Prime Fitter",
            "Error (12006): no alu",
            "12006",
            "Info: Quartus Prime Fitter was successful. 0 errors",
            "Error: Quartus Prime Fitter was unsuccessful. 2 errors",
        ),
        (
            "openlane",
            "[INFO]: Run Directory: /r",
            "[ERROR]: alu has hold violations",
            None,
            "[SUCCESS]: Flow complete.",
            "[ERROR]: Flow failed.",
        ),
        (
            "openroad",
            "[INFO ODB-0222] Reading",
            "[ERROR GRT-0119] alu is congested",
            "GRT-0119",
            "Writing OpenROAD database to 'a.odb'",
            "Error: route.tcl, 9 GRT-0119",
        ),
        (
            "yosys",
            "yosys -- Yosys Open SYnthesis Suite",
            "ERROR: alu is not part of the design",
            None,
            "End of script. Logfile hash: 1",
            "make: *** [all] Error 1",
        ),
        (
            "lammps",
            "LAMMPS (2 Aug 2023)",
            "ERROR: Lost alu atoms",
            None,
            "Total wall time: 0:00:01",
            "Last command: run 9",
        ),
    )
]
