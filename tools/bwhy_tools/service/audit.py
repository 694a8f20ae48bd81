"""Reading the audit log."""

from bwhy_tools.base.state import StateFolder
from bwhy_tools.remediation.audit import AuditLog
from bwhy_tools.results.actions import AuditEntry
from bwhy_tools.service.core import Service


async def audit_entries(service: Service, limit: int | None) -> list[AuditEntry]:
    return await AuditLog(StateFolder(service.settings)).read(limit)
