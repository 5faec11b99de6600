-- One row per run and day whose headline figures that run recorded in the ledger of runs.
from ledger_figures
