"""Receiving beside Orthanc, both syncing to the same disk, and the way from a closed study to its deliveries."""

import os
import re
import subprocess
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp

from pydicom import uid
from pynetdicom import AE, _config, evt

from analyzers.models.folder import ModelChoice
from analyzers.pipeline import Pipeline
from analyzers.request import Request
from benchmarks.footage import HD, WORK
from benchmarks.measure import compare, peak_megabytes, seconds_of, tell
from conformance.conftest import Orthanc
from dicom_node.net.dicom_socket import MAX_PDU, harden_socket
from dicom_node.store.folder import write_durably
from dicom_node.store.lookup import find_study
from tests.support import objects
from tests.support.node import Node, free_port, wait_for
from tests.support.requirements import program, real


def stills(count, study):
    pictures = [objects.load(file, (1280, 1024)) for file in real("colitis", min(count, 20), mayo="2")]
    made = [
        objects.jpeg_frames([pictures[n % len(pictures)]], NumberOfFrames=None, StudyInstanceUID=study)
        for n in range(count)
    ]
    for still in made:
        still.SOPClassUID = uid.VLEndoscopicImageStorage
    return made


def send(datasets, port, title, folder):
    paths = [objects.save(dataset, folder / "sent") for dataset in datasets]
    os.sync()
    command = [program("dcmsend"), "-aec", title, "127.0.0.1", str(port), *paths]
    seconds = seconds_of(lambda: subprocess.run(command, check=True, env=os.environ | {"TCP_NODELAY": "1"}))
    for path in paths:
        path.unlink()
    return seconds


def receiving(folder):
    with HD.path.open("rb") as file:
        stream = file.read(500_000_000)
    kinds = {
        "200 stills": (lambda: stills(200, uid.generate_uid()), 1),
        "A video of 500 MB": (
            lambda: [objects.video(stream, 10_000, 1080, 1920, StudyInstanceUID=uid.generate_uid())],
            5,
        ),
    }
    os.environ["TCP_NODELAY"] = "1"  # Or DCMTK, inside Orthanc, waits 40 ms for each object.
    with closing(Node(Path(mkdtemp(dir=folder)))) as node, closing(Orthanc(Path(mkdtemp(dir=folder)))) as orthanc:
        node.start(roles=["receiver"])
        for name, (make, goal) in kinds.items():
            peers = (node.port, "ENDONODE"), (orthanc.port, "PACS")
            rounds = [[send(make(), *peer, folder) for peer in peers] for _ in range(3)]
            compare(f"{name}, against Orthanc", *map(median, zip(*rounds, strict=True)), goal)
        floors(stream, folder)
        tell("The receiver's peak memory", f"{(peak := peak_megabytes(node.process.pid)):.0f} MB", peak < 150)


def floors(stream, folder):
    """What no receiver on this library and this disk can beat."""
    entity = AE()
    entity.add_supported_context(uid.VLEndoscopicImageStorage, uid.JPEGBaseline8Bit)
    _config.LOG_HANDLER_LEVEL = "none"
    handlers = [(evt.EVT_CONN_OPEN, harden_socket), (evt.EVT_C_STORE, lambda event: 0)]
    entity.maximum_pdu_size, port = MAX_PDU, free_port()
    server = entity.start_server(("127.0.0.1", port), block=False, evt_handlers=handlers)
    seconds = median(send(stills(200, "1"), port, "ANY", folder) for _ in range(3))
    server.shutdown()
    tell("200 stills to pynetdicom, which throws them away", f"{seconds:.2f} s")
    seconds = median(seconds_of(lambda n=n: write_durably(folder / f"{n}", stream)) for n in range(3))
    tell("500 MB from memory to the disk, synced", f"{seconds:.2f} s")


def at_work(folder):
    with closing(Node(Path(mkdtemp(dir=folder))).start()) as node:
        pipeline, times = Pipeline(ModelChoice()), []
        for number in range(1, 4):
            study = stills(20, f"1.{number}")
            request = Request("1", [objects.source(still, folder / "alone") for still in study])
            alone = seconds_of(lambda request=request: pipeline.analyze(request))
            node.push(*study)
            node.reaches("delivered", f"1.{number}")
            with node.store.reading() as session:
                (result,) = find_study(session, f"1.{number}").results
                times.append((max(row.delivered_at for row in result.deliveries) - result.created_at, alone))
        whole, alone = (sum(column) / 2 for column in zip(*times[1:], strict=True))
        tell(
            "20 stills, from closing to both deliveries",
            f"{whole:.1f} s, {whole / alone:.2f}x their analysis",
            whole <= 1.5 * alone,
        )

        node.kill()
        node.configure(studies={"quiet_seconds": 3600}).start()
        node.command("reanalyze", "1")
        node.reaches("delivered", "1.1")
        idle = median(send(stills(200, f"2.{n}"), node.port, "ENDONODE", folder) for n in range(3))
        node.command("send", HD.path)
        node.command("reanalyze", "7")
        video = next(iter(node.statuses()))
        wait_for(lambda: re.match(r"[1-9]", node.statuses()[video].reason))
        busy = median(send(stills(200, f"3.{n}"), node.port, "ENDONODE", folder) for n in range(3))
        assert node.statuses()[video].state == "analyzing"
        tell("200 stills during an analysis", f"{busy:.2f} s, {busy / idle:.2f}x the time without", busy <= 2 * idle)
        tell("The analysis process's peak memory", f"{(peak := peak_megabytes(node.worker_pid)):.0f} MB", peak < 1500)


def run():
    for part in (receiving, at_work):
        with TemporaryDirectory(dir=WORK.resolve()) as folder:
            part(Path(folder))
