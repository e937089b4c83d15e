"""Compares runs on one self-contained HTML page. A folder of runs stands for all of them.

python -m tfagents_lab.report [--out=report.html] RUN...
"""

from collections.abc import Sequence

from tfagents_lab.config import commands
from tfagents_lab.runtime import command
from tfagents_lab.runtime.signals import Stop


def main(arguments: Sequence[str], stop: Stop) -> int:
    request, paths = commands.for_report(arguments)
    from tfagents_lab.studies import page

    page.write(paths, request.out)
    return 0


if __name__ == "__main__":
    command.run(main, __doc__)
