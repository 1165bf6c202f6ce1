"""A real S3 server on loopback. `.ci/with-s3` starts it, and gives its address in SPARKOPS_TEST_S3."""

import os
import uuid

import pyarrow.fs as pafs
import pytest

# The dummy login that `.ci/with-s3` gives the server.
USER, SECRET = "sparkops", "not/a+secret"


@pytest.fixture
def s3(monkeypatch):
    """A function from a key to its URI, in an empty bucket."""
    address = os.environ.get("SPARKOPS_TEST_S3")
    if not address:
        pytest.skip("It needs an S3 server. Run the tests under .ci/with-s3.")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", USER)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.delenv("AWS_SESSION_TOKEN", raising=False)
    bucket, options = uuid.uuid4().hex, f"endpoint_override={address}&scheme=http&region=us-east-1"
    server, _ = pafs.FileSystem.from_uri(f"s3://{bucket}?{options}&allow_bucket_creation=true")
    server.create_dir(bucket)
    return lambda key: f"s3://{bucket}/{key}?{options}"
