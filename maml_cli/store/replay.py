"""replay.yaml: a config that spells out every setting of a run, so that later defaults can't change it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from omegaconf import OmegaConf

from maml_cli.inputs.sources import InputKey, Source
from maml_cli.model.settings import GROUPS, SETTINGS
from maml_cli.request import Request
from maml_cli.store.files import atomic, write_text

_HEADER = "# Reproduce this run with: maml-run -cd THIS_FOLDER -cn replay\n"


def write_replay(folder: Path, request: Request, sources: Mapping[InputKey, Source]) -> None:
    """Write the config, and a copy of the numbers of each input file."""
    jobs = [{key: job.settings[key] for key in SETTINGS if key in job.settings} for job in request.jobs]
    varied = {key for job in jobs for key in job if any(job[key] != other.get(key) for other in (jobs[0], jobs[-1]))}
    varied |= {key for job in jobs for key in job if key.partition(".")[0] in varied}

    config: dict[str, Any] = {}
    for key, value in jobs[0].items():
        group, _, parameter = key.partition(".")
        if key not in varied and group in GROUPS:
            config.setdefault(group, {})[parameter or "name"] = value
        elif key not in varied:
            config[key] = value
    if varied:
        config["cases"] = [{key: value for key, value in job.items() if key in varied} for job in jobs]
    config |= {"curves": request.curves, "directions": request.directions, "plot": request.plot}
    config |= request.figure.config()
    if request.finding:
        config["finding"] = request.finding

    for input_key, source in sources.items():
        copy = Path("inputs", f"{source.digest[:16]}.npy")
        (folder / copy).parent.mkdir(exist_ok=True)
        with atomic(folder / copy) as file:
            np.save(file, source.values)
        entry = dict(zip(("group", "path", "column"), input_key, strict=False))
        config.setdefault("inputs", []).append(entry | {"copy": copy.as_posix()})
    write_text(folder / "replay.yaml", _HEADER + OmegaConf.to_yaml(config))
