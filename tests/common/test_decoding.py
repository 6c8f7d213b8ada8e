import pytest

from fmltool.common.decoding import decode
from fmltool.errors import FormatError


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("скорость", "cp1251"),
        ("Łódź Gdańsk", "cp1250"),
        ("T °C", "cp1252"),
        ("土壤濕度 氣溫", "cp950"),
        ("北京", "gb18030"),
        ("気温と湿度", "cp932"),
    ],
)
def test_a_code_page_is_a_guess_that_is_shown_by_a_word(word, encoding):
    text = f"name,x\r\n{word},1\r\n"
    decoded = decode(text.encode(encoding))
    assert decoded == (text, encoding, True)
    assert any(f"read as {encoding}, e.g. {part!r}" in decoded.note for part in word.split())
    assert decode(text.encode(encoding), encoding) == (text, encoding, False)


@pytest.mark.parametrize("given", [None, "cp1251"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_is_no_guess_whatever_code_page_is_given(encoding, given):
    decoded = decode("T °C,氣溫\n".encode(encoding), given)
    assert (decoded.text, decoded.note) == ("T °C,氣溫\n", None)


def test_a_wrong_encoding_is_named():
    with pytest.raises(FormatError, match=r"not utf-8 text.*--encoding"):
        decode(b"caf\xe9\n", "UTF8")
    with pytest.raises(FormatError, match="not a known text encoding"):
        decode(b"a", "zlib")
