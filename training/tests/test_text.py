import pytest

from doorward_training.text import prepare


@pytest.mark.parametrize(
    ("raw", "prepared"),
    [
        ("  Two\t\nWORDS\x00 ", "two words"),
        (r"a\nb \"c\" \/d \\n", 'a b "c" /d \\n'),
        (r"caf\u00e9 \ud83d\ude42", "café 🙂"),
        ("fish &amp; chips &#x41; &copy", "fish & chips a &copy"),
        ("cr%C3%A8me 100%", "crème 100%"),
        ("ＦＵＬＬ，宽", "full,宽"),
        ("in\u200bvis\ufe0fible", "invisible"),
        ("", ""),
    ],
)
def test_prepare(raw: str, prepared: str) -> None:
    assert prepare(raw) == prepared
