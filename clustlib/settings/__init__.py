"""Every setting's name, default, range and help, declared once for flags, TOML and estimators."""
