"""A finished run, put for people: report.html and the terminal's summary. Both read only JSON."""
