"""Offer the default tools: those of `@modelcontextprotocol/server-filesystem`, and a few more."""

from proxy.server.dialects import standard_changes, standard_reads
from proxy.server.dialects.common import add_common_tools
from proxy.server.tools import Dialect

STANDARD = Dialect(
    structured=True, tools=standard_reads.READS.tools | standard_changes.CHANGES.tools
)
add_common_tools(STANDARD)
