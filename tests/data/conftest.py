import json
from dataclasses import replace

import numpy as np
import pytest

from graphssl.data import own
from graphssl.data.encoding.encoder import Encoder
from graphssl.data.file_options import FileOptions
from graphssl.utils.wording import as_command


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def read_tables(write):
    """Read tables from their text, for training or, with an encoder, for prediction. Messages have flags."""

    def read_tables(nodes, edges=None, encoder=None, **options):
        options = FileOptions(write("nodes.csv", nodes), edges and write("edges.csv", edges), **options)
        return own.read_own(options) if encoder is None else own.read_new(options, encoder)[0]

    with as_command():
        yield read_tables


@pytest.fixture
def stored_encoder():
    def stored_encoder(source):
        encoder = replace(Encoder.fit(source.attributes, np.arange(len(source.labels))), layout=source.layout)
        return Encoder.from_json(json.loads(json.dumps(encoder.to_json())))

    return stored_encoder
