"""All public JSON: what the commands print, and what the MCP tools return."""
