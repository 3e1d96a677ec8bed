import pytest

from flowrun.core.errors import ToolError
from flowrun.policy.addresses import is_public
from flowrun.tools.web.access import Url

PRIVATE = """
    127.0.0.1 127.255.0.9 0.0.0.0 10.1.2.3 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.64.0.1
    100.100.100.200 192.0.0.192 168.63.129.16 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255
    :: ::1 fe80::1 fe80::1%eth0 fec0::1 fc00::1 fd00:ec2::254 ff02::1 2001:db8::1 ::127.0.0.1
    ::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 example.com
"""
PUBLIC = "1.1.1.1 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::"


def test_only_addresses_of_the_public_internet_pass():
    assert [address for address in PRIVATE.split() if is_public(address)] == []
    assert [address for address in PUBLIC.split() if not is_public(address)] == []


def test_every_spelling_of_a_host_is_checked_as_the_host_that_it_reaches():
    spellings = [
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "127.1",
        "①②⑦.0.0.1",
        "a.test@127.0.0.1",
        "127.0.0.1\\@a.test",
    ]
    assert {Url.parse(f"http://{host}/").host for host in spellings} == {"127.0.0.1"}
    assert str(Url.parse("HTTPS://Bücher.Example./x#y").grant) == "web=xn--bcher-kva.example:443"


@pytest.mark.parametrize(
    "url", ["file:///etc/passwd", "ftp://a.test/", "example.com", "http://", "data:,x", ""]
)
def test_only_a_whole_http_url_is_taken(url):
    with pytest.raises(ToolError, match="give a whole http"):
        Url.parse(url)
