"""The `orelightd` command."""

import argparse
import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Until the daemon catches signals. An exception would break off a library's import noisily.
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    from orelight.errors import OrelightError
    from orelight_flight.process import economise

    parser = argparse.ArgumentParser("orelightd", description="Run Orelight's flight daemon.")
    parser.add_argument("config", type=Path, metavar="CONFIG.toml")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument(
        "--check", action="store_true", help="check the config, its keys and its model, and exit"
    )
    instead.add_argument(
        "--new-counter",
        type=int,
        metavar="SHOTS",
        help="start a missing or damaged shot counter at the shots fired so far, and exit",
    )
    arguments = parser.parse_args()
    economise()
    try:
        _run(arguments.config, arguments.check, arguments.new_counter)
    except OrelightError as error:
        sys.exit("error: " + str(error).replace("\n", "\n       "))
    except OSError as error:
        sys.exit(
            f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}"
        )


def _run(path: Path, check: bool, shots: int | None) -> None:
    from orelight.model import load
    from orelight_flight.config import load_config
    from orelight_flight.daemon import check_error_rate, run, start_counter

    config = load_config(path)
    if check:
        if config.model:
            load(config.model)
        check_error_rate(config)
        print(f"{path} is valid")
    elif shots is not None:
        start_counter(config, shots)
        print(f"the shot counter starts at {shots:,}")
    else:
        run(config, ready=lambda address: print(f"ready: commands on {address}", flush=True))


if __name__ == "__main__":
    main()
