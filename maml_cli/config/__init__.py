"""From words and YAML to a request. Everything that composes configs with Hydra is here."""
