"""augworth's config from Snakemake's, however the workflow was called, included or used as a module."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from augworth.config.load import LOCAL, load_config
from augworth.config.schema import Config
from augworth.errors import AugworthError


def config_reader(workflow: Any, config: dict[str, Any]) -> Callable[[], Config]:
    """`config` is the global of that name where augworth's rules are being defined."""
    # Snakemake has no public way to tell a module from the main workflow, or to see a module's prefix.
    main = workflow.modifier_stack[0]
    if workflow.modifier.path_modifier.prefix:
        raise AugworthError("A module's `prefix` cannot move augworth's files. Set `results` in its config.")
    if config and config is not main.globals["config"]:
        return lambda: load_config(overrides=config, local=None)
    return lambda: _main_config(workflow, main.globals["config"])


def _main_config(workflow: Any, config: dict[str, Any]) -> Config:
    """The files are read again, as Snakemake lets a repeated key win, and merges entries of different types."""
    from snakemake.common.configfile import load_configfile
    from snakemake.utils import update_config

    given = list(workflow.config_settings.configfiles)
    declared = [] if workflow.config_settings.replace_workflow_config else workflow.configfiles[len(given) :]
    from_files: dict[str, Any] = {}
    for file in declared + given:
        update_config(from_files, load_configfile(file))
    # Under --directory, the project's config is not in the working folder.
    local = LOCAL if LOCAL.exists() else Path(workflow.basedir) / LOCAL
    return load_config(declared + given, _beyond(config, from_files), local)


def _beyond(config: Mapping[str, Any], known: Mapping[str, Any]) -> dict[str, Any]:
    """What --config, or code in a Snakefile, has changed."""
    changed = {key: value for key, value in config.items() if key not in known or value != known[key]}
    return {
        key: _beyond(value, known[key])
        if isinstance(value, Mapping) and isinstance(known.get(key), Mapping)
        else value
        for key, value in changed.items()
    }
