"""Train one model and write a run folder. The same command again resumes an unfinished run."""

from graphssl import api
from graphssl.cli.parser import Parser
from graphssl.cli.training_flags import add_model_flag, read_flags


def main(argv: list[str]) -> int:
    parser = Parser("fit", f"{__doc__} By default the model is auto.", "[--model NAME] --data NAME [OPTIONS]")
    add_model_flag(parser, argv)
    api.fit(**read_flags(parser, argv))
    return 0
