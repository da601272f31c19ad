"""`init`: finds the sources in a folder, and writes them as `headwater.toml`. It only reads files."""
