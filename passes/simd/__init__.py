"""Passes over explicit vector code."""
