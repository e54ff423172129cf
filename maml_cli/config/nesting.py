"""From jobs back to a config that gives them, as replay.yaml and --cfg show it."""

from typing import Any

from maml_cli.config.defaults import Layer
from maml_cli.config.interpolation import each_text, escaped
from maml_cli.model.settings import GROUPS, SETTINGS, TIE


def _nested(values: Layer) -> dict[str, Any]:
    """Return dotted keys as sections, with a family under `name`."""
    config: dict[str, Any] = {}
    for key, value in values.items():
        section, _, name = key.partition(".")
        if name or section in GROUPS:
            config.setdefault(section, {})[name or "name"] = value
        else:
            config[key] = value
    return config


def jobs_config(jobs: list[Layer]) -> dict[str, Any]:
    """Return the settings that all jobs share, and the others as `cases`."""
    jobs = [{key: each_text(_literal, job[key]) for key in SETTINGS if key in job} for job in jobs]
    varied = {key for job in jobs for key in job | jobs[0] if job.get(key, ...) != jobs[0].get(key, ...)}
    varied |= {key for key in SETTINGS if key.partition(".")[0] in varied}
    config = _nested({key: value for key, value in jobs[0].items() if key not in varied})
    if varied:
        config["cases"] = [{key: value for key, value in job.items() if key in varied} for job in jobs]
    return config


def _literal(text: str) -> str:
    """Escape every ${ but those of ties."""
    return text if "${" not in TIE.sub("", text) else escaped(text)
