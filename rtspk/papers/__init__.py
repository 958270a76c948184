"""The two papers' front ends and matchers, each beside the code that fits it."""
