"""The web console: server-rendered pages that load nothing from elsewhere."""
