"""Any sequence of nights gives the tables of a rebuild, and of the rules written out plainly."""

import tempfile
from collections import Counter, defaultdict
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

import pytest
from sandbox import WEEKDAY_SHIFT, Sandbox, case, outcome, review

START = datetime.fromisoformat("2026-03-02 00:00")
AS_OF = ("--as-of", "2026-03-08")
SETTINGS = f'timezone = "Asia/Kathmandu"\n{WEEKDAY_SHIFT}'
KEYS = {
    "scores": ["case_id"],
    "reviews": ["case_id", "reviewer", "finished_at"],
    "outcomes": ["case_id", "source", "observed_at"],
}


def random_nights(random):
    """Few ids and few values, so that batches overlap, conflict and shadow one another often.

    Half of the files are an earlier one that has grown, or has been exported again in another order.
    """

    def a_case():
        number = random.randrange(14)
        variant = number + random.choice([0, 0, 0, 1, 2])
        at = START + timedelta(hours=variant * 7 % 96)
        details = {
            "label": random.choice(["", "", "readable", "blurred"]),
            "receipt_id": random.choice(["", "", "p", "q"]),
        }
        return case(str(number), at, [0.5, 0.92, 0.97, 0.99][variant % 4], device="ab"[number % 2], **details)

    def a_label(make, words):
        at = START + timedelta(days=4, hours=random.randrange(3))
        return make(str(random.randrange(16)), random.choice(["readable", "blurred"]), random.choice(words), at)

    makers = {
        "scores": a_case,
        "reviews": lambda: a_label(review, "xyz"),
        "outcomes": lambda: a_label(outcome, ["complaint", "adjudication", "check", "audit"]),
    }
    sent = {kind: [[]] for kind in KEYS}

    def a_file(kind):
        rows = random.choice([[], random.choice(sent[kind][-2:])]) + [
            makers[kind]() for _ in range(random.randint(1, 7))
        ]
        sent[kind].append(random.choice([rows, rows, random.sample(rows, len(rows))]))
        return kind, sent[kind][-1]

    for _ in range(6):
        kinds = sorted(random.choices(list(KEYS), [3, 2, 1], k=random.randint(1, 3)), key=list(KEYS).index)
        yield list(map(a_file, kinds))


class Rules:
    """The rules for repeated rows (docs/inputs.md), on lists and dictionaries."""

    def __init__(self):
        self.batches, self.retracted, self.decisions = {}, set(), {}

    def add(self, file, kind, rows, threshold):
        self.batches[file] = (kind, rows)
        for row in rows if kind == "scores" else ():
            self.decisions.setdefault(values(row), row["confidence"] >= threshold)

    def tables(self):
        standing, counts, conflicts = {kind: {} for kind in KEYS}, defaultdict(Counter), []
        for file, (kind, rows) in self.batches.items():
            in_file = {}
            for line, row in enumerate(rows if file not in self.retracted else (), 2):
                key = tuple(row[name] for name in KEYS[kind])
                kept = standing[kind].get(key)
                if kind == "reviews":
                    agrees, merged = in_file.setdefault(key, row) == row, row
                else:
                    agrees = all(
                        not value or not row[name] or value == row[name] for name, value in (kept or {}).items()
                    )
                    merged = {name: (kept or row)[name] or row[name] for name in row}
                if agrees:
                    standing[kind][key] = merged
                else:
                    conflicts.append((file, line, True))
                counts[file]["stored" if not kept else "duplicates" if agrees else "quarantined"] += 1

        cases = []
        for row in standing["scores"].values():
            mine = {kind: [r for r in standing[kind].values() if r["case_id"] == row["case_id"]] for kind in KEYS}
            beside, voted = row["label"], majority(mine["reviews"])
            told = sorted(mine["outcomes"], key=lambda r: (r["source"] == "adjudication", r["observed_at"]))
            cases.append(
                {
                    "id": row["case_id"],
                    "receipt": row["receipt_id"] or None,
                    "at": row["received_at"],
                    "group": (row["received_at"].date(), row["device"]),
                    "accepted": self.decisions[values(row)],
                    "true": told[-1]["label"] if told else beside or voted,
                    "reviewed": bool(voted),
                    "unprompted": bool(beside or voted or any(r["source"] != "complaint" for r in told)),
                }
            )
        ids = {case["id"] for case in cases}
        waiting = [key for kind in ("reviews", "outcomes") for key in standing[kind] if key[0] not in ids]
        return {
            "select case_id, receipt_id, decision = 'accept', true_class from cases": [
                (case["id"], case["receipt"], case["accepted"], case["true"]) for case in cases
            ],
            "select file, stored, duplicates, quarantined from batches where status = 'stored'": [
                (file, count["stored"], count["duplicates"], count["quarantined"]) for file, count in counts.items()
            ],
            "select file, line, raw != '(not kept)' from quarantine": conflicts,
            "select day, device, cases, accepted, labelled, errors, basis = 'census', pending "
            "from selective_risk join rejected_outcomes using (day, device)": list(groups(cases)),
            "select hour::timestamp, referred from hourly_queue where referred > 0": list(
                Counter(case["at"] for case in cases if not case["accepted"]).items()
            ),
            "select case_id from unmatched_labels": [key[:1] for key in waiting],
        }


def values(row):
    return tuple(value for name, value in row.items() if name not in ("label", "receipt_id"))


def majority(reviews):
    answers = {row["reviewer"]: row for row in sorted(reviews, key=lambda row: row["finished_at"])}.values()
    votes = Counter(row["label"] for row in answers)
    ranked = sorted(answers, key=lambda row: (-votes[row["label"]], row["finished_at"], row["label"]))
    return ranked[0]["label"] if ranked else None


def groups(cases):
    for day, device in {each["group"] for each in cases}:
        group = [case for case in cases if case["group"] == (day, device)]
        labels = [case["true"] for case in group if case["accepted"]]
        whole = all(case["unprompted"] for case in cases if case["accepted"] and case["group"][0] == day)
        pending = sum(not case["accepted"] and not case["reviewed"] for case in group)
        labelled, errors = len(labels) - labels.count(None), labels.count("blurred")
        yield day, device, len(group), len(labels), labelled, errors, whole if labels else None, pending


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_any_sequence_of_nights_gives_the_tables_of_the_rules_and_of_a_rebuild(seed):
    random = Random(seed)
    with tempfile.TemporaryDirectory() as folder:
        box, rules = Sandbox(Path(folder)).configure(SETTINGS, audit="rate = 0.4"), Rules()
        for night, files in enumerate(random_nights(random)):
            if rules.batches and random.random() < 0.7:
                rules.retracted.add(file := random.choice(list(rules.batches)))
                box.retract(file.removeprefix("inbox/"))
            box.adopt(threshold := random.choice([0.9, 0.95]))
            paths = []
            for number, (kind, rows) in enumerate(files):
                name = f"{kind}/{night}-{number}.csv"
                paths.append(box.write(name, [row | {"export": name} for row in rows]))
                rules.add(f"inbox/{name}", kind, rows, threshold)
            box.run(*AS_OF)
            for path in paths:
                path.unlink()
            for query, expected in rules.tables().items():
                assert Counter(box.rows(query)) == Counter(expected), query
            assert box.value("select arg_max(open_cases, day) from daily_desk") == len(box.json("worklist"))

        nightly = box.tables()
        box.run("--rebuild", *AS_OF)
        assert box.tables() == nightly
