"""Checkpoint lookup against a small hub on the loopback interface."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from nligen.errors import InputError, NligenError
from nligen.hub import fetch_checkpoint
from nligen.judging.catalog import judge_identity

COMMIT = "c0" * 20
NEEDED = {"config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"}
SPARE = {"README.md", "pytorch_model.bin", "tf_model.h5", "onnx/model.onnx", "onnx/config.json"}


class Hub(BaseHTTPRequestHandler):
    """Serves the model `owner/model`; each file holds its own name."""

    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.requests.append(path)
        files = sorted(self.server.files)
        if "/owner/model" not in path:
            self.reply(b"", 404, {"X-Error-Code": "RepoNotFound"})
        elif "/resolve/" in path:
            body = path.split("/", 5)[-1].encode()
            self.reply(body, 200, {"X-Repo-Commit": COMMIT, "ETag": f'"{self.blob(body.decode())}"'})
        elif "/tree/" in path:
            tree = [{"type": "file", "path": name, "size": len(name), "oid": self.blob(name)} for name in files]
            self.reply(json.dumps(tree).encode())
        else:
            siblings = [{"rfilename": name} for name in files]
            self.reply(json.dumps({"id": "owner/model", "sha": COMMIT, "siblings": siblings}).encode())

    do_HEAD = do_GET

    def blob(self, name):
        return hashlib.sha1(f"blob {len(name)}\0{name}".encode()).hexdigest()

    def reply(self, body, status=200, headers=()):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests, server.files = [], NEEDED | SPARE
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
        )
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_only_the_needed_files_are_downloaded_and_only_once(hub, capfd):
    folder = fetch_checkpoint("owner/model")
    assert folder.name == COMMIT
    assert {path.name for path in folder.iterdir()} == NEEDED
    assert capfd.readouterr() == ("", "")
    hub.requests.clear()
    assert fetch_checkpoint("owner/model") == fetch_checkpoint("owner/model", COMMIT) == folder
    assert hub.requests == []


def test_older_weights_are_taken_where_there_are_no_others(hub):
    hub.files.remove("model.safetensors")
    assert (fetch_checkpoint("owner/model") / "pytorch_model.bin").is_file()


def test_an_interrupted_download_is_finished(hub):
    weights = fetch_checkpoint("owner/model") / "model.safetensors"
    weights.resolve().unlink()
    weights.unlink(missing_ok=True)
    fetch_checkpoint("owner/model")
    assert weights.read_text() == "model.safetensors"


def test_with_no_network_one_line_says_what_to_download_and_names_other_judges(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(
        NligenError, match=r"hf download ynie/roberta-large\S+ .* deberta-anli, minilm, roberta-mnli"
    ) as caught:
        judge_identity("roberta-anli")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "message"), [("owner/other", "no folder or hub model"), ("./no/such/folder", "neither a folder nor")]
)
def test_a_wrong_name_is_bad_input(hub, name, message):
    with pytest.raises(InputError, match=message):
        fetch_checkpoint(name)


def test_a_folder_is_checked_for_each_part(tmp_path):
    index = json.dumps({"weight_map": {"bias": "model-00001-of-00001.safetensors"}})
    for lacking, name in [
        ("config.json", "config.json"),
        ("tokenizer", "vocab.txt"),
        ("weights", "model.safetensors.index.json"),
        ("model-00001", "model-00001-of-00001.safetensors"),
    ]:
        with pytest.raises(InputError, match=f"has no {lacking}"):
            fetch_checkpoint(str(tmp_path))
        (tmp_path / name).write_text(index)
    assert fetch_checkpoint(str(tmp_path)) == tmp_path
