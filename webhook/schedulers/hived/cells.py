"""HiveD's configuration, reduced to the nodes that each virtual cluster owns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from webhook.model.finding import counted
from webhook.model.shape import count, fields, flag, list_of, map_of, text
from webhook.model.tree import Json, dig
from webhook.model.yaml_documents import first_document

_CELL_TYPE = fields("childCellType", childCellType=text, childCellNumber=count, isNodeLevel=flag)
_VIRTUAL_CLUSTER = fields(virtualCells=list_of(fields("cellType", cellType=text, cellNumber=count)))
_CONFIG = fields(
    "virtualClusters", physicalCluster=fields(cellTypes=map_of(_CELL_TYPE)), virtualClusters=map_of(_VIRTUAL_CLUSTER)
)


class Chain(Struct, frozen=True):
    """The cells of one hardware hierarchy. A gang never spans two."""

    gpu: str
    nodes: Counter[int]  # The nodes, counted by their GPUs. A cell below node level counts as a node of its own.

    @property
    def gpus(self) -> int:
        return sum(size * nodes for size, nodes in self.nodes.items())


@lru_cache(maxsize=2)
def virtual_clusters(source: str) -> Mapping[str, tuple[Chain, ...]] | None:
    """Return each virtual cluster's chains, or None if the text is not a configuration."""
    config = first_document(source)
    if _CONFIG.faults(config):
        return None
    types = dig(config, "physicalCluster", "cellTypes") or {}
    try:
        return {str(name): _chains(cluster or {}, types) for name, cluster in config["virtualClusters"].items()}
    except RecursionError:  # A cell type contains itself.
        return None


def _chains(cluster: Json, types: Json) -> tuple[Chain, ...]:
    chains: dict[str, Chain] = {}
    for cell in cluster.get("virtualCells") or ():
        steps = cell["cellType"].split(".")
        gpu, nodes, size = _measure(steps[-1], types)[:3]
        chains.setdefault(steps[0], Chain(gpu, Counter())).nodes[size] += nodes * (cell.get("cellNumber") or 0)
    return tuple(chains.values())


def _measure(name: str, types: Json) -> tuple[str, int, int, bool]:
    """Return a cell's GPU type, its nodes, the GPUs in each, and whether it has reached node level."""
    if not (cell := types.get(name)):
        return name, 1, 1, False
    gpu, nodes, size, whole_nodes = _measure(cell["childCellType"], types)
    children = cell.get("childCellNumber") or 0
    if whole_nodes:
        return gpu, nodes * children, size, True
    return gpu, 1, size * children, bool(cell.get("isNodeLevel"))


def misfit(pods: Counter[int], chains: Sequence[Chain], cluster: str) -> str | None:
    """Say why some pods, counted by their GPUs, fit in no chain. None means only that they might fit."""
    largest_node = max((size for chain in chains for size in +chain.nodes), default=0)
    if max(pods) > largest_node:
        return f"a pod needs {counted(max(pods), 'GPU')}, but the largest node of {cluster} has {largest_node}"
    needed, most = sum(size * number for size, number in pods.items()), max(chain.gpus for chain in chains)
    subject = f"{counted(pods.total(), 'pod')} need {needed} GPUs together"
    if needed > most:
        return f"{subject}, but {cluster} can never give one gang more than {most}"
    if not any(chain.gpus >= needed and _has_places(pods, chain) for chain in chains):
        return f"{subject}, but the nodes of {cluster} cannot hold that many pods of this size"
    return None


def _has_places(pods: Counter[int], chain: Chain) -> bool:
    return all(
        sum(number for other, number in pods.items() if other >= size)
        <= sum(node // size * nodes for node, nodes in chain.nodes.items())
        for size in pods
    )
