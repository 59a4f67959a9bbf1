"""Loading config files."""

import json

import pytest

from ascendsim import InputError, plan


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_config_is_loaded_from_a_file_or_its_directory(tmp_path, encoding):
    config = {"名字": 1}
    (tmp_path / "config.json").write_text(json.dumps(config, ensure_ascii=False), encoding)
    assert plan.load_config(tmp_path) == plan.load_config(str(tmp_path / "config.json")) == config


@pytest.mark.parametrize(
    ("text", "message"), [(None, "cannot read"), ('{"a":\n', "line 2"), ("[1]", "JSON object"), ("[" * 10**5, "JSON")]
)
def test_invalid_config_raises_an_error_that_names_the_file(tmp_path, text, message):
    if text:
        (tmp_path / "config.json").write_text(text)
    with pytest.raises(InputError, match=f"config.json.*{message}|{message}.*config.json"):
        plan.load_config(tmp_path)
