"""`graphssl fit`."""

from graphssl.cli.flags import DATA_HELP, read_flags, settings_help, with_config
from graphssl.experiments.plan import Plan
from graphssl.experiments.run import train
from graphssl.experiments.settings import resolve
from graphssl.models.catalogue import MODELS

HELP = f"""\
usage: graphssl fit --model NAME --data NAME [OPTIONS]

Train one model and write a run folder. The same command again resumes an unfinished run.
The defaults below give way to a built-in data set's preset, and a run uses one device unless told otherwise.

  --model NAME          {", ".join(MODELS)}
{DATA_HELP}
"""


def main(argv: list[str]) -> int:
    flags = read_flags(argv)
    if "help" in flags:
        print(HELP, settings_help(flags.get("model")), sep="\n")
    else:
        train(Plan.of(resolve(*with_config(flags))))
    return 0
