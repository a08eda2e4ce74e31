"""`--install-completion`."""

import os
from pathlib import Path

import click

from stocktake.core.errors import ConfigError

# For each shell: where its script goes, and the line with which its start-up file loads that.
_SHELLS = {
    "bash": (".bash_completions/stocktake.sh", {".bashrc": "source ~/.bash_completions/stocktake.sh"}),
    "zsh": (".zfunc/_stocktake", {".zshrc": "fpath+=~/.zfunc; autoload -Uz compinit; compinit"}),
    "fish": (".config/fish/completions/stocktake.fish", {}),
}


def _install(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if not wanted or context.resilient_parsing:
        return
    from click.shell_completion import get_completion_class

    shell = os.path.basename(os.environ.get("SHELL", ""))
    if shell not in _SHELLS or not (completion := get_completion_class(shell)):
        raise ConfigError(f"SHELL must be one of {', '.join(_SHELLS)}, and is '{shell}'.")
    place, start_up_lines = _SHELLS[shell]
    script = Path.home() / place
    try:
        script.parent.mkdir(parents=True, exist_ok=True)
        script.write_text(completion(context.command, {}, "stocktake", "_STOCKTAKE_COMPLETE").source())
        for name, line in start_up_lines.items():
            with (Path.home() / name).open("ab+") as start_up:
                start_up.seek(0)
                if line.encode() not in start_up.read():
                    start_up.write(f"\n{line}\n".encode())
    except OSError as error:
        raise ConfigError(f"Cannot write {error.filename}: {error.strerror}.") from error
    click.echo(f"Wrote {script}. Completion works in each {shell} that you start from now on.")
    context.exit()


install_option = click.option(
    "--install-completion",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_install,
    help="Set up completion in your shell.",
)
