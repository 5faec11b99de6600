-- One row per reviewer, and first for the whole desk, over the latest 28 days: the table keeps no earlier ones apart.
from reviewer_quality
where period = 'recent' and reviews > 0
order by reviewer != '(all)', reviews desc, reviewer
