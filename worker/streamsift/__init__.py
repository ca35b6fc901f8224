"""Validate, clean, deduplicate and route records with one YAML rule set.

rules = streamsift.load("rules/claims.yaml")
verdict = rules.judge({"claim_id": "1"})
"""

from streamsift.engine.api import Rules, Verdict, load
from streamsift.model import ConfigError, RunError

__all__ = ["ConfigError", "Rules", "RunError", "Verdict", "load"]
