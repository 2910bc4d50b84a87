"""Keys as other programs hand them out: bundles, certificates, DER, and kinds that are of no use."""

import textwrap
from pathlib import Path

import pytest

from . import reader
from .program import pqrsa, refused
from .test_pem import export, openssl
from .test_variants import keygen

IMPORT = ["import", "--format", "pem", "--in", "in", "--out", "key"]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Gives the bytes of an openssl command, or of the files k (RSA), c (its certificate), ca and ca.key."""
    folder = tmp_path_factory.mktemp("openssl")

    def run(command):
        return openssl(command.replace("@", f"{folder}/"))

    run("req -x509 -newkey rsa:1024 -nodes -subj /CN=ca -keyout @ca.key -out @ca")
    run("req -newkey rsa:1024 -nodes -subj /CN=leaf -keyout @k -out @request")
    run("x509 -req -in @request -CA @ca -CAkey @ca.key -out @c")
    run("req -x509 -newkey ed25519 -nodes -subj /CN=ed -keyout @ed.key -out @ed")
    return lambda *parts: b"".join(
        part if isinstance(part, bytes) else run(part) if " " in part else (folder / part).read_bytes()
        for part in parts
    )


def assert_imports(made, data, secret):
    Path("in").write_bytes(data)
    pqrsa(*IMPORT)
    assert reader.public_key("key/key.pub").modulus == int(made("x509 -in @c -noout -modulus")[8:], 16)
    assert Path("key/key.sec").exists() == secret


@pytest.mark.parametrize(
    ("parts", "secret"),
    [
        (["pkey -in @k -outform DER"], True),
        (["rsa -in @k -traditional -outform DER", b"\n"], True),
        (["rsa -in @k -RSAPublicKey_out -outform DER"], False),
        (["pkey -in @k -pubout -outform DER"], False),
        (["x509 -in @c -outform DER"], False),
        (["x509 -in @c -outform DER", "pkey -in @k -outform DER"], True),
        (["x509 -in @c -text"], False),
        (["x509 -in @c -trustout -addtrust serverAuth"], False),
        (["request"], False),
        (["ca", "c"], False),
        (["c", "ca", "pkey -in @k -pubout"], False),
        (["crl2pkcs7 -nocrl -certfile @ca -certfile @c"], False),
        (["ca", b"\xef\xbb\xbf", "c", "k", "k"], True),
        (["pkey -in @k -pubout", "ecparam -name prime256v1", "k"], True),
        ([b"0 keys are ENCRYPTED, and no pqrsa parameters: none of ssh-rsa AAAA\n", "k"], True),
        (["pkcs12 -export -inkey @k -in @c -certfile @ca -passout pass:"], True),
        (["pkcs12 -export -nokeys -in @c -passout pass:"], False),
    ],
)
def test_the_key_that_a_file_means(made, parts, secret):
    assert_imports(made, made(*parts), secret)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", " \r\n").encode(),
        lambda text: ("key: |\n" + textwrap.indent(text, "  ")).encode(),
    ],
)
def test_a_bundle_as_people_save_it(made, save):
    assert_imports(made, save(made("c", "k").decode()), True)


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (["ecparam -name prime256v1 -genkey"], "an EC private key"),
        (["pkey -in @ed.key -outform DER"], "an Ed25519 private key"),
        (["pkey -in @ed.key -pubout"], "an Ed25519 public key"),
        (["ed"], "an Ed25519 certificate"),
        (["ca", "ed.key"], "an Ed25519 private key"),
        (["genpkey -algorithm RSA-PSS -pkeyopt rsa_keygen_bits:1024"], "an RSA-PSS private key"),
        (["c", "pkey -in @k -aes128 -passout pass:word"], "under a passphrase"),
        (["rsa -in @k -traditional -aes128 -passout pass:word"], "under a passphrase"),
        (["pkcs8 -topk8 -in @k -outform DER -passout pass:word"], "under a passphrase"),
        (["pkcs12 -export -inkey @k -in @c -passout pass:word"], "PKCS #12"),
        (
            [b"-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n-----END OPENSSH PRIVATE KEY-----\n"],
            "OpenSSH private",
        ),
        ([b"ssh-rsa AAAAB3NzaC1yc2E me@host\n"], "OpenSSH public"),
        (
            [b"-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nAAAA\n=AAAA\n-----END PGP PUBLIC KEY BLOCK-----\n"],
            "OpenPGP",
        ),
        (["k", "ca.key"], "2 different private keys"),
        (["ca", "ed"], "2 different public keys"),
        (["genpkey -genparam -algorithm DH -pkeyopt group:ffdhe2048"], "holds no RSA key"),
        ([b""], "holds no RSA key"),
    ],
)
def test_what_cannot_be_used_is_named(made, parts, cause):
    Path("in").write_bytes(made(*parts))
    assert cause in refused(*IMPORT)
    assert not Path("key").exists()


def test_a_damaged_private_key_is_not_passed_over_for_its_certificate(made):
    key = made("k")
    for data in (key[:-40], key[1:], key[:100] + key[165:], key.replace(b"\n", b" ")):
        for bundle in (made("c", data), made(data, b"\n", "c")):
            Path("in").write_bytes(bundle)
            assert "damaged PEM" in refused(*IMPORT), bundle
    Path("in").write_bytes(made("pkey -in @k -outform DER")[:-9])
    assert "damaged DER" in refused(*IMPORT)


def test_a_line_of_parameters_belongs_to_the_key_before_it(made):
    keygen("--modulus-bits 1024 --sampler qr")
    Path("in").write_bytes(made("ca", export("run/key.sec", "secret.pem").encode(), "c"))
    pqrsa(*IMPORT[:-1], "ours")
    assert Path("ours/key.pub").read_bytes() == Path("run/key.pub").read_bytes()
    assert_imports(made, made(export("run/key.pub", "public.pem").encode(), "k"), True)
