"""Placing a job's code, side files and packages in an attempt's folder."""
