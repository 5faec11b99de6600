"""Keep erased cases from coming back in a later file."""

from dataclasses import replace

from reviewdesk.database import Database, Relation, count, create, literal
from reviewdesk.inbox.parse.parser import Parsed
from reviewdesk.lake.erased_values import ErasedValues
from reviewdesk.lake.erasures import ERASED, keyed_pseudonym

CELL = r"""[^\s,;|"'\x01:{}\[\]]+"""


def without_erased(db: Database, parsed: Parsed, erased: ErasedValues) -> tuple[Parsed, int]:
    """The file without its rows of erased cases, good or bad, and their number.

    Another capture of an erased receipt gets the receipt's pseudonym. Its text is withheld, and so is that of a row
    which has no readable id and quotes an erased one, or of a bad row that has an erased slice value.
    """
    columns = db.sql(f"from {parsed.good}").columns
    if not erased.records or "case_id" not in columns:
        return parsed, 0
    cases = erased.among("case", f"select case_id as value from {parsed.rows}")
    read = "fault.reason is distinct from 'unanswered'"
    dropped = create(db, "erased_lines", f"(select line from {parsed.rows} where case_id in (from {cases}) and {read})")
    good, bad = (Relation(f"(from {rows} anti join {dropped} using (line))") for rows in (parsed.good, parsed.bad))

    unnamed = f"(select line from {parsed.rows} where case_id is null)"
    texts = f"select line, {parsed.row_text} as raw from {parsed.source} where line in {unnamed}"
    cells = f"select line, unnest(regexp_extract_all(raw, {literal(CELL)})) as value from ({texts})"
    quoted = erased.among("case", f"from ({cells})")
    withheld = create(db, "withheld", f"(select line from ({cells}) semi join {quoted} using (value))")
    if "slices" in columns and parsed.bad_rows:
        values = f"select line, unnest(map_values(slices)) as value from {parsed.rows} semi join {bad} using (line)"
        gone = erased.among("value", values)
        db.execute(f"insert into {withheld} select line from ({values}) semi join {gone} using (value)")
    receipts = "receipt_id" in columns and erased.among("receipt", f"select receipt_id as value from {parsed.rows}")
    if receipts and count(db, receipts):
        is_erased = f"receipt_id in (from {receipts})"
        db.execute(f"insert into {withheld} select line from {parsed.rows} where {is_erased}")
        receipt = f"if({is_erased}, {keyed_pseudonym(erased.lake, 'receipt_id')}, receipt_id)"
        good = create(db, "not_erased", f"(select * replace ({receipt} as receipt_id) from {good})")
    row_text = f"if(line in (from {withheld}), '{ERASED}', {parsed.row_text})"
    return replace(parsed, good=good, bad=bad, row_text=row_text), count(db, dropped)
