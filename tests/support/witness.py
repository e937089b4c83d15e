"""`train`, for several runs in one cluster. Each process also notes its variables at each end."""

import hashlib
import json
import sys
from pathlib import Path

from tfagents_lab import train
from tfagents_lab.runtime import command


def main(arguments, stop):
    command.start_tensorflow(0)
    from tfagents_lab.runtime.run import Run

    close = Run.close

    def noting(run, **how):
        close(run, **how)
        # A temperature is set by validation, which is the chief's alone.
        kept = (v for v in run.trainer.variables() if "temperature" not in v.path)
        digests = {v.path: hashlib.md5(v.numpy().tobytes()).hexdigest() for v in kept}
        Path(f"{run.settings.run_dir}.{run.trainer.peers.rank}").write_text(json.dumps(digests))

    Run.close = noting
    return max(train.main(flags, stop) for flags in json.loads(sys.argv[1]))


if __name__ == "__main__":
    command.run(main, "")
