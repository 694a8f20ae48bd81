"""The conversation with a model, which is an MCP client of the server."""
