import pytest

from reviewdesk.database import scratch
from reviewdesk.inbox.parse.context import Context
from reviewdesk.inbox.parse.layouts import LAYOUTS
from reviewdesk.inbox.parse.parse_file import parse_file
from reviewdesk.project import Project
from reviewdesk.scoring.policy import Policy


@pytest.fixture
def read(box):
    """Read one file as `run` does, and give columns of its rows. Times are shown in UTC."""

    def read(name, content, columns):
        path, project = box.write(name, content), Project(box.root)
        kind = name.partition("/")[0]
        with scratch(project.work) as db:
            parsed = parse_file(db, Context(project, path, path.parent, kind, Policy(("a", "b"), 0.9)), LAYOUTS[kind])
            db.execute("set timezone = 'UTC'")
            texts = f"select line, {parsed.row_text} as raw from {parsed.source}"
            query = f"select {columns} from {parsed.rows} join ({texts}) using (line) order by line"
            return [row if len(row) > 1 else row[0] for row in db.execute(query).fetchall()]

    return read
