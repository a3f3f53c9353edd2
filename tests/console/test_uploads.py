from pydicom import dcmread

from tests.support import files, objects
from tests.support.console import logged_in


def upload(client, contents):
    parts = [('name="token"', client.get("/upload").fields()["token"].encode())]
    parts += [(f'name="files"; filename="{name}"', content) for name, content in contents.items()]
    body = b"".join(
        f"--cut\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() + data + b"\r\n" for head, data in parts
    )
    return client.get("/upload", body + b"--cut--\r\n", {"Content-Type": "multipart/form-data; boundary=cut"})


def test_an_upload_is_taken_by_its_content_or_is_refused_whole_with_the_files_name(running_node, tmp_path):
    node = running_node
    client, photo = logged_in(node, "operator", "admin"), objects.jpeg(files.flat())
    refused = {
        "empty.mp4": b"",
        "short.mov": b"\0\0\0",
        "empty.jpg": b"",
        "phone.heic": files.HEIC,
        "notes": b"text",
        "still.jpg": objects.save(objects.still(files.flat()), tmp_path).read_bytes(),
        "export.zip": files.zipped({"a.jpg": photo, "b.pdf": b"%PDF"}),
    }
    for name, content in refused.items():
        page = upload(client, {"good.jpg": photo, name: content})
        assert (page.status, name[1:] in page.text) == (400, True), name
    assert not list(node.stored_files())
    taken = {
        "clip": files.video([files.flat()] * 3, "asf", "wmv2"),
        "pages.tif": files.picture(files.flat(), files.flat(9), kind="TIFF", orientation=6),
        "export.zip": files.zipped({"a.jpg": photo, "notes.txt": b"text"}),
    }
    assert upload(client, taken).url == "/studies/1"
    assert sorted(dcmread(path).Columns for path in node.stored_files()) == [64, 64, 96, 96]
    assert "passed over: export.zip/notes.txt" in client.get("/audit").text
