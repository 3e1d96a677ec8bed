"""Tests of workflows: case files, and running them with no model."""
