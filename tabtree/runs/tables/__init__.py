"""An experiment's tables: planning their runs, keeping records, and writing ranks and figures."""
