"""One small project with every kind of row that an analyst reads, built once for the tests that only read it."""

from datetime import date, timedelta

from sandbox import WEEKDAY_SHIFT, Sandbox, case, outcome, review

SETTINGS = f'timezone = "Asia/Tokyo"\nslices = ["country"]\n[desk]\nexpire_days = 60\n{WEEKDAY_SHIFT}'
AUDIT = "rate = 0.5"
DAYS = [date(2026, 2, 26) + timedelta(number) for number in range(7)]  # from a Thursday, into another week and month
ODD_DEVICE = "it's, a (phone) é"
AS_OF = ("--as-of", "2026-03-06")


def build(root, settings=""):
    """Each day has 40 cases, 8 of them referred. Reviewers contradict every seventh case, half of those twice."""
    box = Sandbox(root).configure(f"{settings}\n{SETTINGS}", audit=AUDIT)
    box.adopt()
    rows = [
        case(f"{day}/{n}", f"{day} 10:00", 0.95 if n % 5 else 0.6, device=ODD_DEVICE if n % 2 else "kiosk")
        | {"country": ["de", "fr", ""][n % 3]}
        for day in DAYS
        for n in range(40)
    ]
    answers = []
    for number, row in enumerate(rows):
        label, morning = "readable" if number % 7 else "blurred", DAYS[number // 40] + timedelta(1)
        times = {"started_at": f"{morning} 08:00:00", "finished_at": f"{morning} 08:01:30"}
        answers.append(review(row["case_id"], label, "kim", **times))
        if number % 14 == 0:
            answers.append(review(row["case_id"], label, "sam", f"{morning} 11:00"))
    box.write("scores/a.csv", rows)
    box.write("reviews/a.csv", [answer for place, answer in enumerate(answers) if place % 10])
    box.write("outcomes/a.csv", [outcome(rows[14]["case_id"], "blurred", "adjudication", "2026-03-02 10:00")])
    box.run(*AS_OF)
    return box
