"""Runs the ViZDoom engine so that it cannot outlive the process that started it.

Left alone, the engine waits for ever once its owner is killed, dies of a Ctrl+C meant for its
owner, and drops files in the working directory. ViZDoom starts this script in its place:
`guardian.py OWNER_PID FOLDER ENGINE ARGUMENT...`. It imports only the standard library.
"""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path


def main(owner: int, folder: str, command: list[str]) -> int:
    os.setsid()
    engine = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    signal.signal(signal.SIGTERM, lambda *_: engine.kill())
    while os.getppid() == owner:
        try:
            return engine.wait(timeout=0.1)
        except subprocess.TimeoutExpired:
            pass
    engine.kill()
    shutil.rmtree(folder, ignore_errors=True)
    instance = command[command.index("+viz_instance_id") + 1]
    for shared_memory in Path("/dev/shm").glob(f"ViZDoom*{instance}"):
        shared_memory.unlink(missing_ok=True)
    return 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2], sys.argv[3:]))
