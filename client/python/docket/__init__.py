"""Record and govern an AI agent's runs in a Docket ledger.

ledger = docket.Docket()

@ledger.tool()
def refund(order: int, amount: int) -> str: ...

with ledger.run("refund-4711"):
    refund(order=4711, amount=20)
"""

from ._call import Grant, current_grant
from ._client import Docket
from ._errors import (
    AmbiguousCall,
    AwaitingApproval,
    DocketError,
    Halted,
    InDoubt,
    Refused,
    Rejected,
    RunEnded,
    ToolFailed,
    Unreachable,
    unwrap,
)
from ._run import Run

__all__ = [
    "AmbiguousCall",
    "AwaitingApproval",
    "Docket",
    "DocketError",
    "Grant",
    "Halted",
    "InDoubt",
    "Refused",
    "Rejected",
    "Run",
    "RunEnded",
    "ToolFailed",
    "Unreachable",
    "current_grant",
    "unwrap",
]
