"""The study designs that ship with the package, as TOML files."""
