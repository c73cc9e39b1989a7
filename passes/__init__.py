"""Analyses and rewrites that stay within one level."""
