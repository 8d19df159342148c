import pytest

from greenroom.cli.serve import ServeOptions, prepared
from greenroom.core.errors import InputError
from greenroom.server.launch import public_url


@pytest.mark.parametrize(
    ("env", "url", "advice"),
    [
        ({"GREENROOM_OIDC_ISSUER": "http://localhost"}, "", "GREENROOM_OIDC_CLIENT_ID"),
        ({"GREENROOM_ALLOW_HOSTS": "http://agent.test"}, "", "cannot be an allowed host"),
        ({}, "example.test", "https://example.com/greenroom"),
        ({}, "https://example.test/api", "a path of its own"),
    ],
)
def test_a_bad_setting_stops_the_server_from_starting(project, monkeypatch, env, url, advice):
    monkeypatch.chdir(project)
    for name, value in env.items():
        monkeypatch.setenv(name, value)

    with pytest.raises(InputError, match=advice), prepared(None, ServeOptions(port=0, public_url=url)):
        pass


def test_the_public_url_is_spelt_as_a_browser_spells_its_origin():
    assert public_url("https://Example.TEST:443/Tools/greenroom/") == "https://example.test/Tools/greenroom"
