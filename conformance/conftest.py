import json
import subprocess
import urllib.request

import pytest

from dicom_node.demo.peers import free_port
from tests.support.node import wait_for
from tests.support.requirements import program


class Orthanc:
    def __init__(self, folder):
        self.port, self._http_port = free_port(), free_port()
        settings = {
            "StorageDirectory": str(folder),
            "IndexDirectory": str(folder),
            "HttpPort": self._http_port,
            "DicomPort": self.port,
            "DicomAet": "PACS",
            "SyncStorageArea": True,
            "RemoteAccessAllowed": False,
            "AuthenticationEnabled": False,
        }
        (folder / "orthanc.json").write_text(json.dumps(settings))
        log = folder / "orthanc.log"
        with log.open("wb") as file:
            self.process = subprocess.Popen([program("Orthanc"), folder / "orthanc.json"], stderr=file)
        wait_for(lambda: "Orthanc has started" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()

    def close(self):
        self.process.kill()
        self.process.wait()

    def request(self, path, body=None):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self._http_port}{path}", body and json.dumps(body).encode()) as answer:
            return answer.read()

    def find(self, level, **query):
        return json.loads(self.request("/tools/find", {"Level": level, "Query": query}))

    def reports_of(self, study):
        found = self.find("Instance", StudyInstanceUID=study, Modality="SR")
        return [self.request(f"/instances/{identifier}/file") for identifier in found]


@pytest.fixture
def orthanc(tmp_path_factory):
    orthanc = Orthanc(tmp_path_factory.mktemp("orthanc"))
    yield orthanc
    orthanc.close()
