"""Measuring how far an attempt is and where its time goes, while it runs."""
