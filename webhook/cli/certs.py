"""`gangkeeper certs` makes certificates for `tls.mode=provided`, and shows when any certificate expires."""

import argparse
import os
import re
import shlex
import sys
import time
from collections.abc import Mapping
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509

from webhook.cli.failure import Failure
from webhook.model.finding import counted, printable, quoted
from webhook.pki.certificates import Pair, expires, make_authority, make_leaf, names_in, read, service_names

_DAY = 86400
_MOST_DAYS = 36500
_LARGEST_FILE = 4 << 20
_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    summary = "write ca.crt, ca.key, tls.crt and tls.key for tls.mode=provided"
    make = actions.add_parser("make", help=summary, description=f"{summary.capitalize()}.")
    make.set_defaults(action=_make)
    make.add_argument("folder", metavar="DIR", type=Path, help="the folder to write the files to")
    make.add_argument("--name", type=_to_label, default="gangkeeper", help="the Service's name (default: %(default)s)")
    make.add_argument("-n", "--namespace", type=_to_label, required=True, help="the release's namespace")
    make.add_argument("--host", type=_to_host, action="append", default=[], help="add a DNS name or IP address")
    make.add_argument("--days", type=_to_days, default=365, help="the lifetime of tls.crt (default: %(default)s)")
    make.add_argument("--ca-days", type=_to_days, default=3650, help="the lifetime of ca.crt (default: %(default)s)")
    existing = make.add_mutually_exclusive_group()
    existing.add_argument("--renew", action="store_true", help="replace tls.crt and tls.key, and keep the CA in DIR")
    existing.add_argument("--force", action="store_true", help="replace all four files")

    summary = "show when certificates expire, and exit with 1 if any has expired"
    show = actions.add_parser("show", help=summary, description=f"{summary.capitalize()}.")
    show.set_defaults(action=_show)
    show.add_argument("files", metavar="FILE", nargs="+", help="a PEM file, a folder of *.crt files, or - for stdin")
    show.add_argument(
        "--within", metavar="DAYS", type=_to_days, default=0, help="also exit with 1 if any expires within DAYS"
    )


def run(args: argparse.Namespace) -> int:
    status: int = args.action(args)
    return status


def _make(args: argparse.Namespace) -> int:
    now, folder = time.time(), args.folder
    authority = _load_authority(folder, now) if args.renew else make_authority(now, args.ca_days * _DAY)
    kept = _load_names(folder) if args.renew else []
    names = list(dict.fromkeys([*service_names(args.name, args.namespace), *kept, *args.host]))
    leaf = make_leaf(authority, names, now, args.days * _DAY)
    files = {} if args.renew else {"ca.crt": authority.certificate_pem, "ca.key": authority.key_pem}
    files |= {"tls.crt": leaf.certificate_pem, "tls.key": leaf.key_pem}
    if not (args.renew or args.force) and (taken := [name for name in files if os.path.lexists(folder / name)]):
        fix = "Use --renew to keep its CA, or --force to replace everything."
        raise Failure(f"{folder} already has {', '.join(taken)}. {fix}")
    _write(folder, files)

    print(_describe(str(folder / "ca.crt"), authority.certificate, now))
    print(_describe(str(folder / "tls.crt"), leaf.certificate, now))
    if expires(leaf.certificate) < int(now) + args.days * _DAY:
        days = counted(args.days, "day")
        print(f"gangkeeper: tls.crt lasts less than {days}, because its CA expires sooner", file=sys.stderr)
    certificate, key = (printable(shlex.quote(str(folder / name))) for name in ("tls.crt", "tls.key"))
    print(
        "\nStore the pair in the Secret that tls.provided.secretName names:\n"
        f"  kubectl -n {args.namespace} create secret tls {args.name}-provided --cert={certificate} --key={key} \\\n"
        "    --dry-run=client -o yaml | kubectl apply --server-side --force-conflicts -f -"
    )
    return 0


def _load_authority(folder: Path, now: float) -> Pair:
    try:
        authority = Pair.from_pem(_read_file(str(folder / "ca.crt")), _read_file(str(folder / "ca.key")))
    except ValueError as cause:
        raise Failure(f"cannot renew with ca.crt and ca.key in {folder}: {cause}") from cause
    if expires(authority.certificate) <= now:
        raise Failure(f"{folder / 'ca.crt'} has expired. Use --force to make a new CA, and update the caBundle.")
    return authority


def _load_names(folder: Path) -> list[str]:
    """Return the names in the existing tls.crt. A missing or damaged file is no error, since it is being replaced."""
    try:
        return names_in(read((folder / "tls.crt").read_bytes())[0])
    except (OSError, ValueError):
        return []


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write temporary files and then rename them, so that nothing is replaced until every file is written.

    A key file is private from the moment that it is created.
    """
    drafts = {name: folder / f".{name}.{os.getpid()}" for name in files}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            for name, draft in drafts.items():
                draft.touch(0o600 if name.endswith(".key") else 0o644, exist_ok=False)
                draft.write_bytes(files[name])
            for name, draft in drafts.items():
                draft.replace(folder / name)
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
    except OSError as cause:
        raise Failure(f"cannot write to {folder}: {cause.strerror}") from cause


def _show(args: argparse.Namespace) -> int:
    now, status = time.time(), 0
    for source in (source for given in args.files for source in _list_files(given)):
        try:
            for certificate in read(_read_file(source)):
                print(_describe(source, certificate, now))
                status |= expires(certificate) <= now + args.within * _DAY
        except ValueError as cause:
            raise Failure(f"{source}: {cause}") from cause
    return status


def _list_files(given: str) -> list[str]:
    if given == "-" or not os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        return [given]
    if files := sorted(map(str, Path(given).glob("*.crt"))):
        return files
    raise Failure(f"{given} has no *.crt file")


def _read_file(source: str) -> bytes:
    try:
        with sys.stdin.buffer if source == "-" else Path(source).open("rb") as file:
            contents: bytes = file.read(_LARGEST_FILE + 1)
    except OSError as cause:
        raise Failure(f"cannot read {source}: {cause.strerror}") from cause
    if len(contents) > _LARGEST_FILE:
        raise Failure(f"{source} is larger than {_LARGEST_FILE >> 20} MiB, so it is not a certificate")
    return contents


def _describe(source: str, certificate: x509.Certificate, now: float) -> str:
    left, when = expires(certificate) - now, f"{certificate.not_valid_after_utc:%Y-%m-%d %H:%M:%S} UTC"
    rows = {
        "subject": certificate.subject.rfc4514_string(),
        "issuer": certificate.issuer.rfc4514_string(),
        "names": ", ".join(names_in(certificate)),
        "expires": f"{when}, in {_round_off(left)}" if left > 0 else f"{when}, EXPIRED {_round_off(-left)} ago",
    }
    return "\n".join(map(printable, [source, *(f"  {key:8} {value}" for key, value in rows.items() if value)]))


def _round_off(seconds: float) -> str:
    for unit, length in (("day", _DAY), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")


def _to_label(text: str) -> str:
    if not re.fullmatch(_LABEL, text):
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a name of up to 63 lower-case letters, digits and -")
    return text


def _to_host(text: str) -> str:
    if len(text) <= 253 and re.fullmatch(rf"(\*\.)?{_LABEL}(\.{_LABEL})*", text):
        return text
    try:
        return str(ip_address(text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a lower-case DNS name or an IP address") from None


def _to_days(text: str) -> int:
    if not re.fullmatch("[0-9]{1,5}", text) or not 1 <= int(text) <= _MOST_DAYS:
        raise argparse.ArgumentTypeError(f"{quoted(text)} is not a number of days from 1 to {_MOST_DAYS}")
    return int(text)
