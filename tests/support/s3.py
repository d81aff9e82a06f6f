"""A mock S3 server on loopback, with fake credentials."""

import os
from contextlib import contextmanager

import pytest
lazy import boto3
lazy from moto.backends import get_backend
lazy from moto.server import ThreadedMotoServer
lazy from s3fs import S3FileSystem

SECRET_KEY = "dummy-secret-for-moto"


@contextmanager
def use_s3_endpoint(endpoint_url):
    """Direct S3 clients to `endpoint_url`, with no AWS configuration or instance metadata."""
    environment = {
        "AWS_ENDPOINT_URL": endpoint_url,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        yield
        S3FileSystem.clear_instance_cache()


@contextmanager
def run_mock_s3():
    """Run a moto server with one empty bucket named "bucket", and yield a client for it."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        with use_s3_endpoint("http://{}:{}".format(*server.get_host_and_port())):
            get_backend("s3").reset()  # moto keeps its buckets until the process exits.
            client = boto3.Session().client("s3")
            client.create_bucket(Bucket="bucket")
            yield client
    finally:
        server.stop()
