"""Turns, the rule that names them, and when to ask a slow encoder."""
