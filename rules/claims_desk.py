"""The `python` step of claims.yaml."""


def desk(claim_type: str, amount: float | None) -> str:
    """The team that handles a claim."""
    if amount is not None and amount >= 25_000:
        return "large-loss"
    return "motor" if claim_type.lower().startswith("auto") else "property"
