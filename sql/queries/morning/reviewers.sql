-- One row for the whole desk, then one per reviewer, over the latest 28 days. The table has no earlier periods.
from reviewer_quality
where period = 'recent' and reviews > 0
order by reviewer != '(all)', reviews desc, reviewer
