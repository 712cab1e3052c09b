"""The `splat-thermal` command, which hands its arguments to a verb's module."""

import sys
from difflib import get_close_matches
from importlib import import_module

import splat_thermal
from splat_thermal.command_line.usage import COMMAND, row

VERBS = ("check", "train", "view", "restore", "export", "evaluate", "compare", "simulate")
EXAMPLE = f"""\
  {COMMAND} train data.frames=raw.mp4 data.fps=60 out=runs/mine
  {COMMAND} restore run=runs/mine out=restored.mp4"""


def overview() -> str:
    modules = {verb: import_module(f"splat_thermal.{verb}") for verb in VERBS}
    verbs = "\n".join(row(verb, str(module.__doc__).partition("\n\n")[0], 13) for verb, module in modules.items())
    heading = f"Usage: {COMMAND} VERB NAME=VALUE ...\n\n{str(splat_thermal.__doc__).splitlines()[0]}"
    return f"{heading}\n\n{verbs}\n\n{COMMAND} VERB --help lists a verb's settings. For example:\n\n{EXAMPLE}"


def command() -> None:
    verb = sys.argv[1] if sys.argv[1:] else "--help"
    if verb in ("-h", "--help", "help"):
        print(overview())
    elif verb == "--version":
        from importlib.metadata import version

        print(version("splat_thermal"))
    elif verb in VERBS:
        del sys.argv[1]
        import_module(f"splat_thermal.{verb}").command()
    else:
        close = get_close_matches(verb, VERBS, 1)
        advice = f"Did you mean {close[0]}?" if close else f"Begin with one of: {', '.join(VERBS)}."
        sys.exit(f"Error: There is no verb {verb!r}. {advice}")


if __name__ == "__main__":
    command()
