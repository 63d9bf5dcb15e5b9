"""A pod's volumes, and a container's mounts."""

from collections.abc import Iterator

from webhook.model.finding import listed, quoted
from webhook.model.quantity import parse
from webhook.model.shape import Fault, Faults, Shape, fault, fields, flag, list_of, one_of, text, text_that, with_rule
from webhook.model.tree import Json
from webhook.validation.names import DNS_LABEL, RELATIVE_PATH
from webhook.validation.rules import number

# `image` is left out, because a cluster that has not enabled it drops it.
_SOURCES = frozenset(
    {"configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "hostPath", "nfs", "persistentVolumeClaim"}
    | {"projected", "secret"}
)


@Shape
def _size(value: object) -> Faults:
    try:
        if type(value) in (str, int, float) and parse(str(value)) >= 0:
            return ()
    except ValueError:
        pass
    return fault(f"{quoted(value)} is not a quantity.", 'Use a size such as "512Mi" or "16Gi".')


def _one_source(volume: Json) -> Iterator[Fault]:
    if len(volume) > 2 and len(given := [key for key in volume if key in _SOURCES and volume[key] is not None]) > 1:
        yield Fault((), f"a volume cannot be both {listed(given, 'and')}.", "Give each its own volume.")


def _one_sub_path(mount: Json) -> Iterator[Fault]:
    if mount.get("subPathExpr") and mount.get("subPath"):
        yield Fault(("subPathExpr",), "subPath and subPathExpr cannot be set together.", "Keep one of them.")


_MODE = number(
    0, 0o777, "A file mode is octal. Write it with a leading zero, such as 0755, or in decimal, such as 493."
)
_ITEMS = list_of(fields("key", "path", key=text, path=RELATIVE_PATH, mode=_MODE))
_HOST_PATH = fields(
    "path",
    path=text_that(lambda path: "/../" not in f"/{path}/", 'contains ".."', "Write the path without it."),
    type=one_of("DirectoryOrCreate", "Directory", "FileOrCreate", "File", "Socket", "CharDevice", "BlockDevice"),
)
_ABSOLUTE_PATH = text_that(lambda path: path.startswith("/"), "is not an absolute path", 'Start it with "/".')
_CLAIM_SPEC = fields(
    "accessModes",
    "resources",
    accessModes=list_of(one_of("ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")),
    resources=fields("requests", requests=fields("storage", storage=_size)),
    volumeMode=one_of("Filesystem", "Block"),
)
_VOLUME = with_rule(
    fields(
        "name",
        name=DNS_LABEL,
        configMap=fields("name", name=text, defaultMode=_MODE, items=_ITEMS),
        csi=fields("driver", driver=text),
        emptyDir=fields(medium=text, sizeLimit=_size),
        ephemeral=fields("volumeClaimTemplate", volumeClaimTemplate=fields("spec", spec=_CLAIM_SPEC)),
        hostPath=_HOST_PATH,
        nfs=fields("server", "path", server=text, path=_ABSOLUTE_PATH),
        persistentVolumeClaim=fields("claimName", claimName=text, readOnly=flag),
        projected=fields(defaultMode=_MODE),
        secret=fields("secretName", secretName=text, defaultMode=_MODE, items=_ITEMS),
    ),
    _one_source,
)
_MOUNT = with_rule(
    fields(
        "name",
        "mountPath",
        name=text,
        mountPath=text,
        readOnly=flag,
        subPath=RELATIVE_PATH,
        subPathExpr=RELATIVE_PATH,
        mountPropagation=one_of("None", "HostToContainer", "Bidirectional"),
    ),
    _one_sub_path,
)

VOLUMES = list_of(_VOLUME, unique="name")
MOUNTS = list_of(_MOUNT, unique="mountPath")
DEVICES = list_of(fields("name", "devicePath", name=text, devicePath=text), unique="devicePath")
