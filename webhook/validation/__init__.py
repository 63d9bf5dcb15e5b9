"""What the API server will reject when a controller later makes Jobs and pods from a workload's templates.

The API server validates a Job or a Pod, but not a template inside a custom resource. So the workload is accepted, and
its controller then fails where nobody looks. These modules follow Kubernetes' own validation and admission plugins.
Where versions of Kubernetes differ, they follow the newer one.
"""
