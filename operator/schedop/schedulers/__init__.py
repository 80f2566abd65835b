"""Pure: a spec and a version in; the effective config, arguments and problems out."""
