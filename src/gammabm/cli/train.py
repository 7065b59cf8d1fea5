"""gammabm train"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Exit, Option

from gammabm.cli import console
from gammabm.cli.arguments import Force, Inputs
from gammabm.errors import InputError

_HOSTS = "Several hosts"


def train(
    inputs: Inputs,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write (.safetensors).")],
    kind: Annotated[
        str | None,
        Option(
            help="The kind of model: gamma (default), gamma-gamma, gamma-balanced, gauss-log, gauss-amp, ae or vae."
        ),
    ] = None,
    hidden: Annotated[
        str | None,
        Option(
            metavar="N[,N...]",
            help="The number of hidden units, or for a stack, of each layer. Default: 800 in the default recipe.",
        ),
    ] = None,
    recipe: Annotated[
        str | None,
        Option(help="The set of default options: default, paper, generative, monitor, restoration or phase-free."),
    ] = None,
    epochs: Annotated[
        int | None,
        Option(help="Passes over the data. Default: chosen from the amount of data, or 100 in the paper's recipe."),
    ] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same model. Default: 0.")] = None,
    sample_rate: Annotated[
        int | None,
        Option(help="Resample to this rate in Hz. Default: the recordings' rate, or 16000 in the paper's recipe."),
    ] = None,
    n_fft: Annotated[
        int | None, Option(help="The STFT window length in samples. Default: about 16 ms in the default recipe.")
    ] = None,
    hop_length: Annotated[
        int | None, Option(help="The STFT hop in samples. Default: a quarter of the window in the default recipe.")
    ] = None,
    past: Annotated[
        int | None, Option(help="In the generative recipe, the frames that each frame is predicted from. Default: 3.")
    ] = None,
    binary: Annotated[bool, Option("--binary", help="Train for the codes of `encode --binary`.")] = False,
    finetune: Annotated[
        bool, Option("--finetune", help="After training, fine-tune the model as an autoencoder.")
    ] = False,
    config: Annotated[Path | None, Option(help="A TOML file of options, under their Python names.")] = None,
    validation: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Held-out recordings, whose error is shown and recorded. May be repeated."),
    ] = None,
    noise: Annotated[
        list[str] | None,
        Option(metavar="INPUT", help="Recordings of noise for a restoration model to learn from. May be repeated."),
    ] = None,
    init: Annotated[
        Path | None,
        Option(metavar="MODEL", help="Continue training this finished model, with its options as the defaults."),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue from the checkpoint of an interrupted run.")] = False,
    force: Force = False,
    coordinator: Annotated[
        str | None,
        Option(help="To train on several hosts: HOST:PORT of host 0, or 'auto' under Slurm.", rich_help_panel=_HOSTS),
    ] = None,
    hosts: Annotated[int | None, Option(min=1, help="The number of hosts.", rich_help_panel=_HOSTS)] = None,
    host_id: Annotated[
        int | None, Option(min=0, help="The number of this host, counting from 0.", rich_help_panel=_HOSTS)
    ] = None,
) -> None:
    """Train a model on recordings.

    Example: gammabm train corpus/ -o model.safetensors --hidden 400
    """
    from gammabm import options
    from gammabm.audio.io import inputs as finder
    from gammabm.audio.model import AudioModel
    from gammabm.audio.training import settings
    from gammabm.audio.training.validation import summary
    from gammabm.cli import outputs
    from gammabm.runtime import devices

    flags = {
        "kind": kind,
        "n_components": _widths(hidden),
        "recipe": recipe,
        "n_iter": epochs,
        "random_state": seed,
        "sample_rate": sample_rate,
        "n_fft": n_fft,
        "hop_length": hop_length,
        "past": past,
        "binary": binary or None,
        "finetune": finetune or None,
    }
    chosen = _read_config(config) | options.given(flags)
    settings.refuse_unknown(chosen)
    # The options of an `init` model count too, and that model can be loaded only after the hosts have joined.
    if init is None:
        settings.of_model(chosen)
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    named = [*inputs, *(validation or []), *(noise or [])]
    protected = outputs.read_by(named, finder.find(named), config, init)
    outputs.check([output], protected, force)
    outputs.check([checkpoint], protected, force=True)
    if checkpoint.exists() and not (resume or force):
        raise InputError(f"{checkpoint}: an interrupted run; go on with --resume, or start again with --force")
    if resume and not checkpoint.exists():
        console.note("no checkpoint was found, so training starts from the beginning")
    resume = resume and checkpoint.exists()
    leads = devices.join(coordinator, hosts, host_id)
    with _leaving_at_once(coordinator is not None), console.collecting_failures() as fail:
        latest: list[dict[str, Any]] = [{}]
        with console.progress(lambda: summary(latest[-1])) as update:
            model = AudioModel.train(
                inputs,
                validation=validation or None,
                noise=noise or None,
                init=init,
                checkpoint=checkpoint,
                resume=resume,
                on_progress=update,
                on_record=latest.append,
                on_error=fail,
                **chosen,
            )
        if leads:
            model.save(output)
            checkpoint.unlink(missing_ok=True)
            print(console.printable(str(output)))


@contextmanager
def _leaving_at_once(among_hosts: bool) -> Iterator[None]:
    """After an error, an orderly exit would wait for the other hosts, which are dead or waiting for this one."""
    try:
        yield
    except Exception as error:
        if not among_hosts or isinstance(error, Exit):
            raise
        console.note(f"error: {console.describe(error)}")
        console.note("training on several hosts has stopped; start all of them again with --resume")
        os._exit(1)


def _widths(hidden: str | None) -> int | tuple[int, ...] | None:
    if hidden is None:
        return None
    try:
        widths = tuple(map(int, hidden.split(",")))
    except ValueError:
        message = f"{hidden!r} is not a number such as 400, or a list such as 400,100,16"
        raise BadParameter(message, param_hint="--hidden") from None
    return widths if len(widths) > 1 else widths[0]


def _read_config(path: Path | None) -> dict[str, Any]:
    import tomllib

    try:
        return {} if path is None else tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"{path}: not a UTF-8 TOML file ({error})") from None
