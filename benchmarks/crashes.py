"""Kill `run`, `release promote` and `retract` at random moments, and hold what is left to a clean history.

After each kill, analysts must see the tables from before the command or from after it, and no process may live on.
The command is then given again, and after one more run the tables must be those of a project that was never killed.
"""

import argparse
import random
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from processes import HERE, WORK

from reviewdesk.cli.common import table

sys.path.insert(0, str(HERE.parent / "tests" / "support"))


def main() -> None:
    from doomed import Command, Night, leftovers, survivors

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    shutil.rmtree(folder := WORK / "crashes", ignore_errors=True)
    night, rng = Night(folder), random.Random(arguments.seed)
    run = ("run", *night.AS_OF)
    promoting = night.clean.copy(folder / "promoting")
    promoting.adopt(0.8)
    commands = {
        "run": (night.box, run),
        "promote": (promoting, ("release", "promote", night.release)),
        "retract": (night.clean, ("retract", night.clean.value("select arg_max(batch, stored_at) from batches"))),
    }

    def finish(root: Path, words: tuple[str, ...]) -> None:
        for each in dict.fromkeys([words, run]):
            command = Command(root, *each)
            assert command.wait() == 0, command.output

    clean, seconds = {}, {}
    assert Command(night.box.root, "status").wait() == 0  # the slow imports
    for name, (start, words) in commands.items():
        box, began = start.copy(folder / name), time.monotonic()
        assert Command(box.root, *words).wait() == 0
        seconds[name], done = time.monotonic() - began, box.lasting()
        finish(box.root, words)
        clean[name] = (start.lasting(), done, box.lasting())

    seen: Counter[tuple[str, str]] = Counter()
    while seen.total() < arguments.kills:
        name = ("run", "run", "run", "promote", "retract")[seen.total() % 5]
        (start, words), (before, done, after) = commands[name], clean[name]
        shutil.rmtree(folder / "trial", ignore_errors=True)
        box = start.copy(folder / "trial")
        command, began = Command(box.root, *words), time.monotonic()
        command.process.join(rng.uniform(0, 1.1 * seconds[name]))
        command.process.kill()
        if (status := command.wait()) != -signal.SIGKILL:  # too late, which does not count
            assert status == 0, command.output
            seconds[name] = time.monotonic() - began
            continue
        found = box.lasting()
        assert found in (before, done), f"a mixture, in {box.root}"
        assert not survivors(command.process.pid)
        records = [len(list(each.root.glob("lake/ledgers/*/[0-9]*"))) for each in (start, box)]
        finish(box.root, words)
        assert box.lasting() == after, f"other tables, in {box.root}"
        assert not leftovers(box.root), leftovers(box.root)
        stage = "published" if found != before else "committed" if records[0] < records[1] else "nothing committed"
        seen[name, stage] += 1
        print(".", end="", file=sys.stderr, flush=True)
    print(f"\n{seen.total()} kills, and each recovered.")
    print(table(["command", "killed with", "times"], [[*key, times] for key, times in sorted(seen.items())]))


if __name__ == "__main__":
    main()
