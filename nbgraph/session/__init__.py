"""All that the front ends may use of the middle: `Session`, the data that it gives them, and a few tools."""

from nbgraph.engine.commands import Verdict
from nbgraph.engine.plan import Plan
from nbgraph.engine.screen import Screen
from nbgraph.engine.settings import NBGraph
from nbgraph.notebook.info import CellInfo
from nbgraph.resources.files import stamp_of
from nbgraph.resources.installation import HIDDEN, is_ours
from nbgraph.session.batch import Batch, Tally
from nbgraph.session.picture import (
    Box,
    Comparison,
    Controls,
    Details,
    Edge,
    PastResult,
    PastResults,
    PastRun,
    Picture,
    Port,
    Span,
)
from nbgraph.session.reading import read_notebook
from nbgraph.session.session import Session, tend_cache
from nbgraph.session.sharing import Shipment
from nbgraph.store.cache import Usage
from nbgraph.store.journal import LoggedAttempt, Summary
from nbgraph.store.shared.sending import Progress
from nbgraph.tracing.audit import watch_prompt
from nbgraph.tracing.credentials import may_stand_in as may_hold_a_secret
from nbgraph.tracing.output import Transcript
from nbgraph.tracing.patches import Patches
from nbgraph.tracing.trace import Output
from nbgraph.workers.body import complete, users_traceback
from nbgraph.workers.interrupts import interrupts
from nbgraph.workers.shell import act_as_a_kernel, environment_of_a_kernel, new_shell

__all__ = [
    "HIDDEN",
    "Batch",
    "Box",
    "CellInfo",
    "Comparison",
    "Controls",
    "Details",
    "Edge",
    "LoggedAttempt",
    "NBGraph",
    "Output",
    "PastResult",
    "PastResults",
    "PastRun",
    "Patches",
    "Picture",
    "Plan",
    "Port",
    "Progress",
    "Screen",
    "Session",
    "Shipment",
    "Span",
    "Summary",
    "Tally",
    "Transcript",
    "Usage",
    "Verdict",
    "act_as_a_kernel",
    "complete",
    "environment_of_a_kernel",
    "interrupts",
    "is_ours",
    "may_hold_a_secret",
    "new_shell",
    "read_notebook",
    "stamp_of",
    "tend_cache",
    "users_traceback",
    "watch_prompt",
]
