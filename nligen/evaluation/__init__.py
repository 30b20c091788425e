"""Quality, diversity, audits, uplift and reports."""
