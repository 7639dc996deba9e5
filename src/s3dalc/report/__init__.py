"""Pages, tables and figures, for one fit and for a whole study."""
