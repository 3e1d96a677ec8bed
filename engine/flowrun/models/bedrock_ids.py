"""Bedrock serves a current model only through an inference profile, whose id depends on the region."""

import contextlib
import os

# Elsewhere the profiles differ from model to model, and only the global one is always there.
_GEOGRAPHIES = ("us-gov", "us", "eu")


def bedrock_id(model: str, region: str | None) -> str | None:
    """For one of Anthropic's own ids. `region` is the provider's. None if no region is set anywhere."""
    if not (region := region or _aws_region()):
        return None
    geography = next((one for one in _GEOGRAPHIES if region.startswith(f"{one}-")), "global")
    return f"{geography}.anthropic.{model}"


def _aws_region() -> str | None:
    """Where the SDK will look, in the same order."""
    if region := os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION"):
        return region
    # The provider's first request reports a missing extra or a broken profile.
    with contextlib.suppress(Exception):
        import boto3  # type: ignore[import-untyped]

        return boto3.Session().region_name or None
    return None
