-- At most one row: how often the desk's random second reviews agreed with the first, over the latest 28 days.
from reviewer_agreement
where period = 'recent' and scope = 'random' and reviewer_a = '(all)' and pairs > 0
