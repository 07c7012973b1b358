"""Train one model and write a run folder. The same command again resumes an unfinished run."""

from graphssl.cli.early_reading import plain_flags, read_small_files
from graphssl.cli.parser import Parser
from graphssl.utils.startup import import_bare_torchmetrics, import_for_command


def main(argv: list[str]) -> int:
    early = plain_flags(argv)
    read = read_small_files(early) if early else None
    if early and str(early.get("model", "auto")).isidentifier():  # The user's own model is named by a path.
        import_bare_torchmetrics()
    import_for_command("graphssl.api")
    from graphssl.api import fit_given
    from graphssl.cli.training_flags import add_model_flag, read_flags

    parser = Parser("fit", f"{__doc__} By default the model is auto.", "[--model NAME] --data NAME [OPTIONS]")
    add_model_flag(parser, argv)
    fit_given(read_flags(parser, argv), read=read)
    return 0
