"""Uploads, downloads and copies with boto3 and with Google Cloud Storage's client."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

from headwater.sources.names.datasets import Dataset
from headwater.tracking import tags
from headwater.tracking.adapters.files import moving, writing
from headwater.tracking.capture import file_io, patching, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.script import contents, sites


def _store(target: Dataset, data: object) -> None:
    """`data` is text, bytes, a buffer or an open file."""
    if hasattr(data, "read") and (path := file_io.path_of(data)):
        moving.copied(file_io.dataset_of(path), target)
    elif columns := file_io.columns_in(data):
        writing.record_columns(target, columns, replaces=True)
    elif frame := sites.script_frame():
        writing.record(target, contents.of_call(frame), replaces=True)


def _upload(target: Dataset, file: Any) -> None:
    """`file` is a path or a file object."""
    return _store(target, file) if hasattr(file, "read") else moving.copied(file_io.dataset_of(str(file)), target)


def _download(source: Dataset, file: Any) -> None:
    if path := file_io.path_of(file):
        moving.copied(source, file_io.dataset_of(path))
    else:
        writing.opened(source, file if isinstance(file, io.IOBase) else None, "rb")


def _in_s3(bucket: str, key: str) -> Dataset:
    return file_io.dataset_of(f"s3://{bucket}/{key}")


def _copy_in_s3(target: Dataset, source: str | dict[str, str]) -> None:
    bucket, key = source.lstrip("/").split("/", 1) if isinstance(source, str) else (source["Bucket"], source["Key"])
    moving.copied(_in_s3(bucket, key.partition("?versionId=")[0]), target)


def _note_request(call: Call) -> None:
    call.before = dict(call.args[2])  # botocore changes the parameters as it sends them


def _requested(call: Call) -> None:
    """A managed transfer makes its requests in other threads, and is followed as a whole."""
    action, given = call.args[1], call.before
    if not ({"Bucket", "Key"} <= given.keys() and sites.script_frame()):
        return
    dataset = _in_s3(given["Bucket"], given["Key"])
    match action:
        case "PutObject":
            _store(dataset, given.get("Body"))
        case "CompleteMultipartUpload":
            recording.unfollowed("An upload in parts is not followed.")
        case "GetObject":
            writing.opened(dataset, call.result["Body"], "rb")
        case "CopyObject":
            _copy_in_s3(dataset, given["CopySource"])
        case "DeleteObject":
            moving.removed(dataset)


def _transfer_begun(call: Call) -> None:
    transfers: dict[str, Callable[[Dataset, Any], None]] = {"upload": _upload, "download": _download}
    dataset, other = _in_s3(call.get("bucket"), call.get("key")), call.get("fileobj", call.get("copy_source"))
    tags.put(call.result, partial(transfers.get(call.name, _copy_in_s3), dataset, other))


def _transfer_done(call: Call) -> None:
    if record := tags.get(call.args[0]):
        record()


def _in_gcs(blob: Any) -> Dataset:
    return file_io.dataset_of(f"gs://{blob.bucket.name}/{blob.name}")


def _of_blob(follow: Callable[[Dataset, Any], None]) -> Callable[[Call], None]:
    return lambda call: follow(_in_gcs(call.args[0]), call.at(1, "filename", "file_obj", "data"))


def _blob_opened(call: Call) -> None:
    writing.opened(_in_gcs(call.args[0]), call.result if call.name == "open" else None, call.get("mode", "r"))


def _blob_copied(call: Call) -> None:
    moving.copied(_in_gcs(call.get("blob")), _in_gcs(call.result), is_moved=call.name != "copy_blob")


def install(module: Any) -> None:
    if module.__name__ == "botocore.client":
        patching.patch(module.BaseClient, "_make_api_call", _requested, prepare=_note_request)
    elif module.__name__ == "s3transfer.manager":
        patching.patch(module.TransferManager, "upload download copy", _transfer_begun)
        patching.patch(module.TransferFuture, "result", _transfer_done)
    else:
        patching.patch(module.Blob, "upload_from_string", _of_blob(_store))
        patching.patch(module.Blob, "upload_from_filename upload_from_file", _of_blob(_upload))
        patching.patch(module.Blob, "download_to_filename download_to_file", _of_blob(_download))
        patching.patch(module.Blob, "open download_as_bytes download_as_text download_as_string", _blob_opened)
        patching.patch(module.Bucket, "copy_blob rename_blob move_blob", _blob_copied)
