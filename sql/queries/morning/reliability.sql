-- One row: how risk allows for reviewers' mistakes.
from review_reliability
