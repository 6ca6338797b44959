"""Conditional writes to an object store, which a writer that has lost its lease cannot land.

A request can be held up for any time, so a check of the lease alone proves nothing. A writer
therefore notes an object's version, then checks the lease, and then writes on the condition that
the version is still the same.

A version is a hash of the bytes, so a delete that is held up would also match the same bytes
written again. Uploading them as one *part* gives them another version.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from lesionlab.core.errors import StoreError

_ATTEMPTS = 8
_FIRST_WAIT_SECONDS = 0.05
_CONDITION_FAILED, _CONFLICT, _ABSENT = 412, 409, 404


@dataclass(frozen=True)
class Version:
    """An object's entity tag, and its age in seconds by the server's clock."""

    tag: str
    age: float


@dataclass(frozen=True)
class Object:
    filesystem: Any
    url: str
    as_part: bool = False

    def version(self) -> Version | None:
        answer = self._request("head_object")
        if answer is None:
            return None
        now = parsedate_to_datetime(answer["ResponseMetadata"]["HTTPHeaders"]["date"])
        return Version(answer["ETag"], (now - answer["LastModified"]).total_seconds())

    def put_if(self, version: Version | None, content: bytes) -> bool:
        """Write if the object still has this version or, with None, is still absent."""
        condition = {"IfMatch": version.tag} if version else {"IfNoneMatch": "*"}
        if not self.as_part:
            return self._request("put_object", Body=content, **condition) is not None
        upload = {"UploadId": self._request("create_multipart_upload")["UploadId"]}
        part = self._request("upload_part", Body=content, PartNumber=1, **upload)
        parts = {"Parts": [{"ETag": part["ETag"], "PartNumber": 1}]}
        if self._request("complete_multipart_upload", MultipartUpload=parts, **upload, **condition):
            return True
        self._request("abort_multipart_upload", **upload)
        return False

    def put(self, content: bytes, check_lease: Callable[[], None]) -> None:
        """Create or replace the object. The caller has just checked the lease."""
        version = None
        for _ in range(_ATTEMPTS):
            if self.put_if(version, content):
                return
            version = self.version()
            check_lease()
        raise StoreError(f"Another program keeps changing {self.url}. Stop it, and try again.")

    def delete(self, check_lease: Callable[[], None]) -> None:
        if version := self.version():
            check_lease()
            self._request("delete_object", IfMatch=version.tag)

    def _request(self, method: str, **parameters: Any) -> Any:
        """The answer, or None if the object is absent or the condition fails."""
        bucket, key, _ = self.filesystem.split_path(self.url)
        for attempt in range(_ATTEMPTS):
            try:
                return self.filesystem.call_s3(method, Bucket=bucket, Key=key, **parameters)
            except OSError as error:
                response = getattr(error.__cause__, "response", None) or {}
                status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
                has_bucket = response.get("Error", {}).get("Code") != "NoSuchBucket"
                if status in (_CONDITION_FAILED, _ABSENT) and has_bucket:
                    return None
                if status != _CONFLICT or attempt == _ATTEMPTS - 1:
                    raise
            time.sleep(_FIRST_WAIT_SECONDS * 2**attempt)
