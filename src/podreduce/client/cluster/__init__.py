"""Submitting, following and inspecting jobs on a cluster."""
