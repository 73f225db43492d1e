"""Check `inlay serve` with unmodified tritonclient, kserve and openai, on models that this script makes.

usage: check_clients.py [--inlay PATH] [--library NAME] [unittest's options, such as -v or -k chat]

The checks are in the folder clients, where each can_carry says what a library cannot itself express. Certificates are made by openssl.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

LIBRARIES = ["triton", "kserve", "openai"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--library", choices=LIBRARIES, action="append")
    arguments, options = parser.parse_known_args()
    inlay = shutil.which(arguments.inlay)
    if inlay is None:
        parser.error(f"there is no command {arguments.inlay}")
    environment = os.environ | {"INLAY": os.path.abspath(inlay)}
    failed = []
    # Each has a process, since Triton and KServe register the same names with protobuf.
    for library in arguments.library or LIBRARIES:
        print(library, flush=True)
        command = [sys.executable, "-m", "unittest", *options, f"clients.with_{library}"]
        if subprocess.run(command, cwd=Path(__file__).parent, env=environment).returncode:
            failed.append(library)
    if failed:
        sys.exit(f"failed with {', '.join(failed)}")


if __name__ == "__main__":
    main()
