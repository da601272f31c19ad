"""boto3 against moto's server, and Google's storage client against an emulator, both on loopback."""

import io
import json
import os
from pathlib import Path

import boto3
import pandas as pd
import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

import headwater


@pytest.fixture(autouse=True)
def data():
    Path("a.csv").write_text("x\n1\n")
    Path("b.csv").write_text("y\n2\n")


def sources():
    """Each output's inputs, with the columns where those are known."""
    found = {}
    with headwater.connect() as hub:
        for output in hub.show(job="job").technical.outputs:
            edges = [e for c in hub.show(output).technical.columns for e in hub.upstream(output, column=c.name).edges]
            columns = {f"{short(each.source)}:{each.source_column}" for each in edges}
            found[short(output)] = columns or {short(each.source) for each in hub.upstream(output, depth=1).edges}
    return found


def short(fqn):
    return fqn.replace("`", "").rpartition("/")[2]


def test_boto3(s3):
    s3.pipe("lake/in.csv", b"z\n3\n")
    with headwater.track("job"):
        client, a, b = boto3.client("s3", "us-east-1"), pd.read_csv("a.csv"), pd.read_csv("b.csv")
        a.to_csv("local.csv", index=False)
        client.upload_file("local.csv", "lake", "file.csv")
        b.to_csv(buffer := io.BytesIO(), index=False)
        buffer.seek(0)
        client.upload_fileobj(buffer, "lake", "buffer.csv")
        boto3.resource("s3", "us-east-1").Object("lake", "text.csv").put(Body=a.to_csv(index=False))
        client.put_object(Bucket="lake", Key="plain.json", Body=json.dumps(b.to_dict()))
        client.copy_object(Bucket="lake", Key="copy.csv", CopySource="lake/file.csv")
        pd.read_csv(client.get_object(Bucket="lake", Key="in.csv")["Body"]).to_csv("read.csv", index=False)
        client.download_file("lake", "in.csv", "fetched.csv")
        with pytest.raises(boto3.exceptions.S3UploadFailedError):
            client.upload_file("local.csv", "no-such-bucket", "lost.csv")
    assert sources() == {
        **{name: {"a.csv:x"} for name in ("local.csv", "s3:lake.file.csv", "s3:lake.text.csv", "s3:lake.copy.csv")},
        "s3:lake.buffer.csv": {"b.csv:y"},
        "s3:lake.plain.json": {"b.csv"},
        "read.csv": {"s3:lake.in.csv:z"},
        "fetched.csv": {"s3:lake.in.csv"},
    }


def test_googles_storage_client(gs):
    options = {"api_endpoint": os.environ["STORAGE_EMULATOR_HOST"]}
    bucket = storage.Client("acme", AnonymousCredentials(), client_options=options).bucket("lake")
    bucket.blob("in.csv").upload_from_string("z\n3\n")
    with headwater.track("job"):
        bucket.blob("text.csv").upload_from_string(pd.read_csv("a.csv").to_csv(index=False))
        bucket.blob("file.csv").upload_from_filename("b.csv")
        bucket.blob("in.csv").download_to_filename("fetched.csv")
        with bucket.blob("in.csv").open() as file:
            pd.read_csv(file).to_csv("read.csv", index=False)
    assert sources() == {
        "gcs:lake.text.csv": {"a.csv:x"},
        "gcs:lake.file.csv": {"b.csv"},
        "fetched.csv": {"gcs:lake.in.csv"},
        "read.csv": {"gcs:lake.in.csv:z"},
    }
