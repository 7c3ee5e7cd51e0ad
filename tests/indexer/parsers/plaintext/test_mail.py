from email.message import EmailMessage

import pytest

from indexer.parsers import read_file
from tests.indexer.parsers.plaintext.reading import read
from tests.indexer.parsers.sheets.workbooks import book, saved

BODY = "We meet at Café Søndervig."
OPENING = (
    "# Møde\n\nFrom: Åsa <asa@example.org>\nTo: bo@example.org, cy@example.org\n"
    "Date: 2024-03-04 10:42 +0100\n\n"
)
TEXT = f"{OPENING}{BODY}\n"


def mail(body=BODY, **options):
    message = EmailMessage()
    message["From"], message["To"] = "Åsa <asa@example.org>", "bo@example.org, cy@example.org"
    message["Subject"], message["Date"] = "Møde", "Mon, 04 Mar 2024 10:42:00 +0100"
    message.set_content(body, **options)
    return message


@pytest.mark.parametrize("charset", ["utf-8", "iso-8859-1"])
@pytest.mark.parametrize("cte", ["8bit", "base64", "quoted-printable"])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize("suffix", [".eml", ".txt", ""])
def test_a_message_reads_the_same_however_it_was_sent(charset, cte, line_end, suffix):
    assert read(bytes(mail(charset=charset, cte=cte)).replace(b"\n", line_end), suffix) == (
        TEXT,
        [],
    )


def test_a_child_process_reads_html_mail():
    assert read_file(bytes(mail(f"<p>{BODY}</p>", subtype="html")), "a.eml") == (TEXT, [])


@pytest.mark.parametrize(
    ("plain", "html"), [(BODY, BODY), ("See HTML.", BODY), (BODY, "<img src='a.png'>")]
)
def test_one_alternative_is_read_and_never_a_stub(plain, html):
    (message := mail(plain)).add_alternative(f"<p>{html}</p>", subtype="html")
    assert read(bytes(message)).text == TEXT


@pytest.mark.parametrize("charset", ["utf-8", "cp1252"])
def test_headers_that_were_not_encoded_are_read(charset):
    source = f"From: Åsa\nSubject: Møde\nContent-Type: text/plain; charset={charset}\n\n4 €"
    assert read(source.encode(charset)).text == "# Møde\n\nFrom: Åsa\n\n4 €\n"


def test_flowed_lines_are_joined():
    message = mail("We meet at \nCafé Søndervig.", params={"format": "flowed"})
    assert read(bytes(message)).text == TEXT


def test_attachments_are_read_or_reported():
    message = mail()
    message.add_attachment(
        saved(book(["oil", 4])), "application", "octet-stream", filename="Å.xlsx"
    )
    message.add_attachment("café;4\nthé;5\n", subtype="csv", charset="cp1252", filename="b.csv")
    message.add_attachment(bytes(range(256)), "application", "octet-stream", filename="c.bin")
    text, warnings = read(bytes(message))
    assert "## Attachment: Å.xlsx\n\n# Sheet: Stock\n\n| oil | 4 |" in text
    assert "## Attachment: b.csv\n\n| café | 4 |" in text
    assert text.endswith("## Attachment: c.bin\n")
    assert [warning[:18] for warning in warnings] == ["'c.bin': left out,"]


def test_a_forwarded_message_is_a_subsection():
    (message := mail("See below.")).add_attachment(mail())
    assert read(bytes(message)).text == f"{OPENING}See below.\n\n#{TEXT}"


@pytest.mark.parametrize(("depth", "is_read"), [(5, True), (6, False)])
def test_attachments_nest_only_so_deep(depth, is_read):
    message = mail()
    for _ in range(depth):
        inner, message = bytes(message), mail("See below.")
        message.add_attachment(inner, "application", "octet-stream", filename="a.eml")
    text, warnings = read(bytes(message))
    assert (BODY in text, "5 messages deep" not in "".join(warnings)) == (is_read, is_read)


@pytest.mark.parametrize("suffix", [".mbox", ""])
def test_a_mailbox_gives_each_message(suffix):
    separator = b"From asa@example.org Mon Mar  4 10:42:00 2024\n"
    second = bytes(mail(">From Tarn.\nFrom 10:42 on.\nCalm."))
    assert read(separator + bytes(mail()) + b"\n" + separator + second, suffix) == (
        f"{TEXT}\n{OPENING}From Tarn.\nFrom 10:42 on.\nCalm.\n",
        [],
    )


def test_an_encrypted_message_is_reported():
    text, warnings = read("From: Ana\nSubject: Fees\nContent-Type: application/pkcs7-mime\n\nAAAA")
    assert text == "# Fees\n\nFrom: Ana\n"
    assert "encrypted" in warnings[0]


def test_pictures_in_html_are_reported():
    message = mail(f"<p>{BODY}<img src='map.png'>", subtype="html")
    assert read(bytes(message)).warnings == ["'Møde': pictures or embedded objects were left out."]
