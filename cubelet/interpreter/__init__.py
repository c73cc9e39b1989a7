"""The reference interpreter: it runs IR of any level as the ops' docstrings define it."""

from cubelet.interpreter.machine import Machine, interpret
